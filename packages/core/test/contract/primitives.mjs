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
];
