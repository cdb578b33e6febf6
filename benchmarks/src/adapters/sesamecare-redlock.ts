import { Redlock } from '@sesamecare-oss/redlock';
import { type Open, RETRY_MS } from './adapter.js';
import { connect } from './connect.js';

export const open: Open = (given, onLost) => {
  const { redis, lease } = given;
  // Its scripts select database 0 unless they are told another.
  const settings = { retryCount: -1, retryDelay: RETRY_MS, retryJitter: 0, db: redis.db };
  const redlock = new Redlock([connect(given)], settings);
  return {
    // Cheaper than `using`, which also sets up renewal.
    async run(name, section) {
      const lock = await redlock.acquire([name], lease);
      await section();
      await lock.release();
    },
    hold: (name) =>
      new Promise((onHeld, onFailed) => {
        // With endless retries it would never give up on, and so never report, a lost hold.
        const ended: Promise<void> = redlock.using([name], lease, { retryCount: 0 }, (signal) => {
          signal.onabort = onLost;
          return new Promise<void>((end) => onHeld({ release: () => (end(), ended) }));
        });
        ended.catch(onFailed);
      }),
  };
};
