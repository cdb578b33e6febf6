/** `withPermit` in the shape of a lock. */
function permitAsLock(semaphore) {
  const lock = (options) =>
    new Promise((resolve, reject) => {
      const work = (permit) =>
        new Promise((finish) => {
          resolve({
            signal: permit.signal,
            get isValid() {
              return permit.isValid;
            },
            release: () => permit.release().finally(finish),
          });
        });
      semaphore.withPermit(work, options).catch(reject);
    });
  const isBusy = (error) => (error.code === 'LOCK_TIMEOUT' ? false : Promise.reject(error));
  return { lock, tryLock: (options) => lock({ wait: 0, ...options }).then(() => true, isBusy) };
}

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
 * `keeps` matches keys that rightly outlive a hold.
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
];
