/**
 * The ways to run `work(hold)` under a lock. The bare ones lock and unlock in one function, as
 * users do. A refused `tryLock` rejects with the code that the others have, so that tests can
 * treat them alike.
 */
export const FORMS = {
  withLock: (lock, work, options) => lock.withLock(work, options),

  async 'lock()'(lock, work, options = {}) {
    const hold = await lock.lock(options);
    try {
      return await work(hold);
    } finally {
      await lock.unlock();
    }
  },

  async 'tryLock(wait, lease)'(lock, work, { wait = 30_000 } = {}) {
    if (!(await lock.tryLock(wait, 60_000))) {
      throw Object.assign(new Error('tryLock gave false'), { code: 'LOCK_TIMEOUT' });
    }
    try {
      return await work(lock.hold);
    } finally {
      await lock.unlock();
    }
  },
};

export const ownerOf = ({ owner }) => owner;

/** A promise with its `resolve`, for one flow to wait until another has got somewhere. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}
