// `npm start`: a sale, a renewal and a wake-up.
import { setTimeout as sleep } from 'node:timers/promises';
import { type DemoStage, runDemo } from './support/run-demo.js';

async function sale({ client, redis }: DemoStage): Promise<void> {
  console.log('\nSale: 20 buyers at once, 5 items in stock');

  async function buy(): Promise<boolean> {
    const stock = Number(await redis.get('stock'));
    if (stock === 0) return false;
    await sleep(10); // The payment.
    await redis.set('stock', stock - 1);
    return true;
  }

  async function countSales(buyer: () => Promise<boolean>): Promise<number> {
    await redis.set('stock', 5);
    const results = await Promise.all(Array.from({ length: 20 }, buyer));
    return results.filter(Boolean).length;
  }

  const lock = client.getLock('sale');
  console.log(`  without the lock: ${await countSales(buy)} sold`);
  console.log(`  with the lock:    ${await countSales(() => lock.withLock(buy))} sold`);
}

async function renewal(stage: DemoStage): Promise<void> {
  console.log('\nRenewal: a 2.4 s task on a 1.5 s lease');
  const lock = stage.newClient({ watchdogTimeout: 1_500 }).getLock('report');
  await lock.withLock(async ({ signal }) => {
    for (const elapsed of [0.8, 1.6, 2.4]) {
      await sleep(800, undefined, { signal });
      console.log(`  after ${elapsed} s: ${await lock.remainTimeToLive()} ms of lease left`);
    }
  });
}

async function wakeUp(stage: DemoStage): Promise<void> {
  console.log('\nWake-up: one client waits for another, without polling');
  const hold = await stage.client.getLock('invoice').lock(30_000);
  const lock = stage.newClient().getLock('invoice');
  let releasedAt = 0;

  async function releaseSoon(): Promise<void> {
    await sleep(300);
    console.log('  the holder releases, long before its 30 s lease ends');
    releasedAt = performance.now();
    await hold.release();
  }

  async function wait(): Promise<void> {
    if (!(await lock.tryLock(10_000, 5_000))) throw new Error('The lock stayed taken for 10 s.');
    console.log(`  the waiter has it ${(performance.now() - releasedAt).toFixed(1)} ms later`);
    await lock.unlock();
  }

  await Promise.all([releaseSoon(), wait()]);
}

runDemo(async (stage) => {
  await sale(stage);
  await renewal(stage);
  await wakeUp(stage);
});
