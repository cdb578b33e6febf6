// Every primitive as a mutex, through calls that the first release has. `take` waits and gives a
// grant with a `release`; `canTake` tries once and keeps nothing.

// Longer than a test may last, so that no wait ends because a lease did.
const LEASE = 600_000;

const asLock = (lock) => ({
  take: (options) => lock.lock({ lease: LEASE, ...options }),
  async canTake() {
    const granted = await lock.tryLock();
    if (granted) await lock.unlock();
    return granted;
  },
});

const asElection = (election, options) => ({
  take: () =>
    new Promise((resolve, reject) => {
      const lead = ({ owner, token }) =>
        new Promise((resign) => resolve({ owner, token, release: () => (resign(), term) }));
      const term = election.run(lead, options);
      term.catch(reject);
    }),
  // A candidate cannot try just once.
  canTake: async () => (await election.getLeader()) === null,
});

/** For a primitive whose grant is a string, and null if it is refused. */
const byId = (acquire, tryAcquire, release) => ({
  async take() {
    const id = await acquire();
    return { owner: id, release: () => release(id) };
  },
  async canTake() {
    const id = await tryAcquire();
    if (id !== null) await release(id);
    return id !== null;
  },
});

export const PRIMITIVES = {
  'plain lock': (client, name) => asLock(client.getLock(name)),
  'spin lock': (client, name) => asLock(client.getSpinLock(name)),
  'fair lock': (client, name) => asLock(client.getFairLock(name)),
  'fenced lock': (client, name) => asLock(client.getFencedLock(name)),
  'fenced fair lock': (client, name) => asLock(client.getFairLock(name, { fenced: true })),
  'non-reentrant lock': (client, name) => asLock(client.getNonReentrantLock(name)),
  'read lock': (client, name) => asLock(client.getReadWriteLock(name).readLock()),
  'write lock': (client, name) => asLock(client.getReadWriteLock(name).writeLock()),
  'multi-lock': (client, name) =>
    asLock(client.getMultiLock(client.getLock(`{${name}}:a`), client.getLock(`{${name}}:b`))),
  RedLock: (client, name, clients) =>
    asLock(client.getRedLock(...clients.map((each) => each.getLock(name)))),
  election: (client, name) => asElection(client.getLeaderElection(name)),
  'fenced election': (client, name) => asElection(client.getLeaderElection(name), { fenced: true }),

  'token lock'(client, name) {
    const lock = client.getTokenLock(name);
    return byId(
      () => lock.lock(LEASE),
      () => lock.tryLock(0, LEASE),
      (token) => lock.unlock(token),
    );
  },

  'expirable permit'(client, name) {
    const semaphore = client.getPermitExpirableSemaphore(name);
    return byId(
      () => semaphore.trySetPermits(1).then(() => semaphore.acquire(LEASE)),
      () => semaphore.tryAcquire(0, LEASE),
      (id) => semaphore.release(id),
    );
  },

  semaphore(client, name) {
    const semaphore = client.getSemaphore(name);
    return byId(
      () => semaphore.trySetPermits(1).then(() => semaphore.acquire()),
      async () => ((await semaphore.tryAcquire()) ? 'anonymous' : null),
      () => semaphore.release(),
    );
  },

  /** Taken by waiting until it is open, and then setting it. */
  latch(client, name) {
    const latch = client.getCountDownLatch(name);
    return {
      async take() {
        await latch.await();
        await latch.trySetCount(1);
        return { release: () => latch.countDown() };
      },
      canTake: () => latch.await(0),
    };
  },
};
