import { Mutex, Semaphore } from 'redis-semaphore';
import { type Open, PERMITS, RETRY_MS } from './adapter.js';
import { connect } from './connect.js';

export const open: Open = (settings, onLockLost) => {
  const { primitive, lease } = settings;
  const redis = connect(settings);
  const options = {
    lockTimeout: lease,
    acquireTimeout: Infinity,
    retryInterval: RETRY_MS,
    onLockLost,
  };
  // An object is one owner, so each acquisition has its own.
  const create = (name: string): Mutex =>
    primitive === 'semaphore'
      ? new Semaphore(redis, name, PERMITS, options)
      : new Mutex(redis, name, options);
  return {
    async run(name, section) {
      const lock = create(name);
      await lock.acquire();
      await section();
      await lock.release();
    },
    async hold(name) {
      const lock = create(name);
      await lock.acquire();
      return lock;
    },
  };
};
