import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { promptly, untilAsleep } from './support/helpers.mjs';

describe('handing a permit to a local waiter', () => {
  const t = useRedis();
  const semaphoreOf = (client = t.client()) => client.getPermitExpirableSemaphore(t.name);

  /** One permit, which is held, and a waiter for it in the same client. */
  async function heldAndAwaited(waiterLease) {
    const semaphore = semaphoreOf();
    await semaphore.trySetPermits(1);
    const id = await semaphore.acquire();
    const waiting = semaphore.acquire(waiterLease);
    waiting.catch(() => undefined);
    await untilAsleep(t);
    return { semaphore, id, waiting };
  }

  it('takes one request, and wakes nobody', async () => {
    const { semaphore, id, waiting } = await heldAndAwaited();
    await t.redis.config('RESETSTAT');
    await semaphore.release(id);
    const stats = await t.redis.info('commandstats');
    const held = await t.redis.zrangeBuffer(`{${t.name}}:timeout`, 0, -1);
    expect(held.map((member) => member.toString('hex'))).to.deep.equal([await waiting]);
    expect(stats).to.include('cmdstat_evalsha:calls=1,').and.not.to.include('publish');
    expect(await semaphore.availablePermits()).to.equal(0);
  });

  it('does not pass on a permit that has been withdrawn', async () => {
    const { semaphore, id } = await heldAndAwaited();
    await semaphore.setPermits(0);
    await semaphore.release(id);
    expect(await semaphore.tryAcquire(50)).to.equal(null);
    expect(await semaphore.acquiredPermits()).to.equal(0);
  });

  it('does not pass on a permit that someone else has released', async () => {
    const { semaphore, id } = await heldAndAwaited();
    await t.redis
      .multi()
      .del(`{${t.name}}:timeout`)
      .zadd(`{${t.name}}:timeout`, 9e14, 'x'.repeat(16))
      .exec();
    await failsWith('LOCK_NOT_HELD', semaphore.release(id));
    expect(await semaphore.acquiredPermits()).to.equal(1);
  });

  it('lets other clients learn of a shorter lease', async () => {
    const { semaphore, id } = await heldAndAwaited(500);
    const rival = semaphoreOf().acquire();
    await untilAsleep(t);
    await semaphore.release(id);
    expect(await promptly(rival)).to.match(/^[0-9a-f]{32}$/);
  });

  it('does not starve another client', async () => {
    const busy = semaphoreOf();
    await busy.trySetPermits(2);
    let running = true;
    let turns = 0;
    const tasks = Array.from({ length: 8 }, async () => {
      while (running) await busy.withPermit(() => nextTurn(++turns));
    });
    await until(() => turns > 20);
    const served = semaphoreOf().withPermit(() => 'served', { wait: 20_000 });
    expect(await served.finally(() => (running = false))).to.equal('served');
    await Promise.all(tasks);
    expect(await busy.availablePermits()).to.equal(2);
  });
});
