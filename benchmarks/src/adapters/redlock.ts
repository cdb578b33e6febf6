import { Redis } from 'ioredis';
import Redlock from 'redlock';
import { type Open, RETRY_MS } from './adapter.js';

export const open: Open = ({ redis, lease }) => {
  // Its typings predate ioredis 5.
  const client = new Redis(redis) as unknown as Redlock.CompatibleRedisClient;
  const redlock = new Redlock([client], { retryCount: -1, retryDelay: RETRY_MS, retryJitter: 0 });
  return {
    async run(name, section) {
      const lock = await redlock.lock(name, lease);
      await section();
      await lock.unlock();
    },
  };
};
