// A call that the holder awaits re-enters its lock. Everyone else waits.
import { EventEmitter } from 'node:events';
import { runExample } from './support/stage.js';

runExample(async ({ client, redis }) => {
  const accountLock = (account: string) => client.getLock(`lock:${account}`);

  // Safe when called alone, and when called by code that already holds the lock.
  async function add(account: string, amount: number): Promise<void> {
    const lock = accountLock(account);
    await lock.withLock(async () => {
      await redis.set(account, Number(await redis.get(account)) + amount);
      console.log(`add(${amount}) at depth ${await lock.getHoldCount()}`);
    });
  }

  async function depositWithFee(account: string, amount: number): Promise<void> {
    const lock = accountLock(account);
    await lock.lock();
    try {
      await add(account, amount);
      await add(account, -1);
    } finally {
      await lock.unlock();
    }
  }

  // Three threads: the deposit and its fee stay together.
  await Promise.all([depositWithFee('alice', 100), add('alice', 5), depositWithFee('alice', 20)]);
  console.log(`Balance: ${await redis.get('alice')}`);

  // The listener starts under the hold, but the holder does not await it, so it waits its turn.
  const events = new EventEmitter();
  const bonus = new Promise((resolve) => events.once('opened', () => resolve(add('bob', 5))));
  await accountLock('bob').withLock(async () => {
    events.emit('opened');
    await add('bob', 50);
  });
  await bonus;
  console.log(`Balance: ${await redis.get('bob')}`);
});
