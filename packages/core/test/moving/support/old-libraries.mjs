// How a service would have used each library, before its move.
import { Redlock as TypedRedlock } from '@sesamecare-oss/redlock';
import { Mutex, RedlockMutex } from 'redis-semaphore';
import Redlock from 'redlock';

/**
 * `open` gives a function that runs work under the names, renewing for as long as that takes. Each
 * library retries at its own default pace, but without giving up. `keyOf` is a name's key in Redis.
 */
export const OLD_LIBRARIES = {
  redlock: {
    takesSeveralKeys: true,
    keyOf: (name) => name,
    open(servers, names, lease) {
      const redlock = new Redlock(servers, { retryCount: -1 });
      return async (work) => {
        const lock = await redlock.lock(names, lease);
        let extended;
        const extending = setInterval(() => (extended = lock.extend(lease)), lease / 3);
        await work();
        clearInterval(extending);
        await extended;
        await lock.unlock();
      };
    },
  },

  '@sesamecare-oss/redlock': {
    takesSeveralKeys: true,
    keyOf: (name) => name,
    open(servers, names, lease) {
      const automaticExtensionThreshold = (2 * lease) / 3;
      const redlock = new TypedRedlock(servers, { retryCount: 0, automaticExtensionThreshold });
      // One attempt for each call: within a call, it keeps the servers that it has won, and is then
      // refused by those too until their leases end.
      return async (work) => {
        for (let hasStarted = false; !hasStarted;) {
          await redlock
            .using(names, lease, () => ((hasStarted = true), work()))
            .catch(async (error) => {
              if (hasStarted) throw error;
              await new Promise((resolve) => setTimeout(resolve, 100 + 200 * Math.random()));
            });
        }
      };
    },
  },

  'redis-semaphore': {
    takesSeveralKeys: false,
    keyOf: (name) => `mutex:${name}`,
    open(servers, [name], lease) {
      const options = { lockTimeout: lease, refreshInterval: lease / 3, acquireTimeout: Infinity };
      return async (work) => {
        const mutex =
          servers.length > 1
            ? new RedlockMutex(servers, name, options)
            : new Mutex(servers[0], name, options);
        await mutex.acquire();
        await work();
        await mutex.release();
      };
    },
  },
};
