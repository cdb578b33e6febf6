import { Redisson } from 'node-redisson';
import type { Open } from './adapter.js';

export const open: Open = ({ redis, lease }) => {
  const redisson = new Redisson({ redis: { options: redis }, lockWatchdogTimeout: BigInt(lease) });
  // An object is one owner, so each acquisition has its own.
  return {
    async run(name, section) {
      const lock = redisson.getLock(name);
      await lock.lock();
      await section();
      await lock.unlock();
    },
    async hold(name) {
      const lock = redisson.getLock(name);
      await lock.lock();
      return { release: () => lock.unlock() };
    },
  };
};
