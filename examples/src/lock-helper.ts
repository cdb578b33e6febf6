// A helper class that locks and unlocks by name, as Java teams write it.
//
// A helper that locks before its first `await` passes the right to unlock to its caller.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, LeaseholdError, TimeUnit } from 'leasehold';
import { runExample } from './support/stage.js';

class LockHelper {
  constructor(private readonly client: Client) {}

  async tryLock(key: string, waitSeconds: number, leaseSeconds: number): Promise<boolean> {
    const lock = this.client.getLock(`lock:${key}`);
    return await lock.tryLock(waitSeconds, leaseSeconds, TimeUnit.SECONDS);
  }

  async unlock(key: string): Promise<void> {
    await this.client.getLock(`lock:${key}`).unlock();
  }
}

runExample(async ({ client, redis }) => {
  const locks = new LockHelper(client);

  async function handleRequest(): Promise<void> {
    if (!(await locks.tryLock('visits', 20, 10))) throw new Error('The counter is busy.');
    try {
      const visits = Number(await redis.get('visits'));
      await sleep(5);
      await redis.set('visits', visits + 1);
    } finally {
      await locks.unlock('visits');
    }
  }

  await Promise.all(Array.from({ length: 20 }, handleRequest));
  console.log(`20 requests counted ${await redis.get('visits')} visits`);

  await locks.tryLock('visits', 20, 10);
  try {
    await client.thread(() => locks.unlock('visits'));
  } catch (error) {
    if (!(error instanceof LeaseholdError)) throw error;
    console.log(`Another thread cannot unlock it: ${error.code}`);
  }
  await locks.unlock('visits');
});
