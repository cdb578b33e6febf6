// The main job, as any runtime can run it: callers that share a lock, and then a long task.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'leasehold';

const LEASE = 3_000;
const STOCK = 20;

async function sell(locks) {
  let [stock, sold] = [STOCK, 0];
  async function buy(lock) {
    if (!(await lock.tryLock(60_000, 30_000))) throw new Error('The lock stayed taken');
    try {
      const left = stock;
      await sleep(2);
      if (left > 0) [stock, sold] = [left - 1, sold + 1];
    } finally {
      await lock.unlock();
    }
  }
  await Promise.all(
    locks.map(async (lock) => {
      for (let round = 0; round < STOCK; round++) await buy(lock);
    }),
  );
  return sold;
}

export async function mainJob(redis) {
  const [client, rival] = [1, 2].map(() => createClient({ redis, watchdogTimeout: LEASE }));
  const [lock, wanted] = [client, rival].map((each) => each.getLock('stock'));
  try {
    const sold = await sell([lock, lock, wanted]);
    const kept = await lock.withLock(async (hold) => {
      const isKept = async () => hold.isValid && !(await wanted.tryLock());
      await sleep(1.3 * LEASE);
      const whileWaiting = await isKept();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1.3 * LEASE);
      const whileBlocked = await isKept();
      const depth = await lock.withLock(() => lock.getHoldCount(), { hold });
      return { whileWaiting, whileBlocked, depth };
    });
    return { sold, ...kept, isLocked: await lock.isLocked() };
  } finally {
    await Promise.all([client.close(), rival.close()]);
  }
}
