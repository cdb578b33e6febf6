// A flash sale on several HTTP worker processes: limited stock, one order per user.
// It runs once without the lock and once with it. The shop's code is in flash-sale-worker.ts.
import { startService } from './support/service.js';
import { runExample } from './support/stage.js';

const WORKERS = 3;
const STOCK = 10;
const USERS = 30;

runExample(async (stage) => {
  const { redis } = stage;
  const workers = await Promise.all(
    Array.from({ length: WORKERS }, () => startService(stage, 'dist/flash-sale-worker.js')),
  );

  async function sell(route: string): Promise<string> {
    await redis.del('orders');
    await redis.set('stock', STOCK);
    // Every user is impatient, and clicks once on each worker.
    const clicks = Array.from({ length: USERS }, (_, user) =>
      workers.map(async ({ url }) => {
        const response = await fetch(`${url}/${route}?user=user-${user}`, { method: 'POST' });
        const text = await response.text();
        if (response.status >= 500) throw new Error(`A worker said ${response.status} ${text}`);
      }),
    );
    await Promise.all(clicks.flat());
    const orders = await redis.lrange('orders', 0, -1);
    const oversold = Math.max(orders.length - STOCK, 0);
    const repeated = orders.length - new Set(orders).size;
    return `${orders.length} orders, ${oversold} oversold, ${repeated} repeated by a user`;
  }

  console.log(`${STOCK} items, ${USERS} users, ${WORKERS} worker processes`);
  console.log(`Without the lock: ${await sell('unlocked')}`);
  console.log(`With the lock:    ${await sell('locked')}`);
});
