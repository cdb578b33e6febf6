import { Redis } from 'ioredis';
import { Mutex, Semaphore } from 'redis-semaphore';
import { type Open, PERMITS, RETRY_MS } from './adapter.js';

export const open: Open = ({ redis: redisOptions, primitive, lease }, onLockLost) => {
  const redis = new Redis(redisOptions);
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
