/** A method such as `withPermit` in the shape of a lock. */
function asLock(run) {
  const lock = (options) =>
    new Promise((resolve, reject) => {
      const work = (hold) =>
        new Promise((finish) => {
          resolve({
            signal: hold.signal,
            get isValid() {
              return hold.isValid;
            },
            release: () => hold.release().finally(finish),
          });
        });
      run(work, options).catch(reject);
    });
  const isBusy = (error) => (error.code === 'LOCK_TIMEOUT' ? false : Promise.reject(error));
  return { lock, tryLock: (options) => lock({ wait: 0, ...options }).then(() => true, isBusy) };
}

const permitAsLock = (semaphore) => asLock((...args) => semaphore.withPermit(...args));

const readers = new Map();

/** The first client to ask for a name reads it, and all others write, so that they exclude. */
function readOrWrite(client, name, { isOtherProcess } = {}) {
  if (!isOtherProcess && !readers.has(name)) readers.set(name, client);
  const pair = client.getReadWriteLock(name);
  return readers.get(name) === client ? pair.readLock() : pair.writeLock();
}

const members = (name) => ['a', 'b', 'c'].map((member) => name + member);
const group = (factory) => ({
  reenters: true,
  mainKeys: members,
  lockOf: (client, name) => client[factory](...members(name).map((each) => client.getLock(each))),
});

/**
 * Every leased primitive, as a mutex. `lockOf` gives an object with `lock(options)` and
 * `tryLock(options)`; one that `reenters` has the whole lock API and follows the thread rules.
 * `keeps` matches keys that rightly outlive a hold. One that `isString` takes any string with a TTL
 * for another's lock.
 */
export const primitives = [
  { title: 'lock', reenters: true, lockOf: (client, name) => client.getLock(name) },
  {
    title: 'fenced lock',
    reenters: true,
    keeps: /^redisson_lock_token:/,
    lockOf: (client, name) => client.getFencedLock(name),
  },
  {
    title: 'spin lock',
    reenters: true,
    polls: true,
    lockOf: (client, name) => client.getSpinLock(name),
  },
  { title: 'non-reentrant lock', lockOf: (client, name) => client.getNonReentrantLock(name) },
  { title: 'fair lock', reenters: true, lockOf: (client, name) => client.getFairLock(name) },
  {
    title: 'write lock',
    reenters: true,
    lockOf: (client, name) => client.getReadWriteLock(name).writeLock(),
  },
  {
    title: 'read lock against writers',
    reenters: true,
    sharedWithinClient: true,
    lockOf: readOrWrite,
  },
  {
    title: 'expirable semaphore of one',
    keeps: /^(app:)?test-[^{]*$/,
    prepare: (client, name) => client.getPermitExpirableSemaphore(name).trySetPermits(1),
    lockOf: (client, name) => permitAsLock(client.getPermitExpirableSemaphore(name)),
  },
  {
    title: 'semaphore with a declared size of one',
    lockOf: (client, name) =>
      permitAsLock(client.getPermitExpirableSemaphore(name, { permits: 1 })),
  },
  {
    title: 'fair semaphore of one',
    lockOf: (client, name) =>
      permitAsLock(client.getPermitExpirableSemaphore(name, { permits: 1, fair: true })),
  },
  { title: 'multi-lock', ...group('getMultiLock') },
  { title: 'RedLock', ...group('getRedLock') },
  {
    title: 'token lock',
    isString: true,
    keeps: /^leasehold_usage/,
    lockOf: (client, name) => asLock((...args) => client.getTokenLock(name).withLock(...args)),
  },
  {
    title: 'multi-lock of a token lock and a lock',
    reenters: true,
    isString: true,
    keeps: /^leasehold_usage/,
    mainKeys: (name) => [`${name}old`],
    lockOf: (client, name) =>
      client.getMultiLock(client.getTokenLock(`${name}old`), client.getLock(`${name}new`)),
  },
];
