import { once } from 'node:events';
import { createClient, TimeUnit } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from './support/fixture.mjs';

describe('no argument is ignored', () => {
  const fixture = useRedis();

  for (const factory of ['getSemaphore', 'getPermitExpirableSemaphore']) {
    it(`trySetPermits(n, ttl) of ${factory} gives the semaphore that life`, async () => {
      const { name, redis } = fixture;
      const semaphore = fixture.client()[factory](name);
      for (const ttl of [0, -1, NaN, '5'])
        await failsWith('INVALID_ARGUMENT', semaphore.trySetPermits(2, ttl));
      expect(await semaphore.trySetPermits(2, 10, TimeUnit.MINUTES)).to.equal(true);
      expect(await semaphore.trySetPermits(5, 50)).to.equal(false);
      await semaphore.release(await semaphore.acquire());
      expect(await semaphore.availablePermits()).to.equal(2);
      expect(await redis.pttl(name)).to.be.within(500_000, 600_000);
    });
  }

  it('a permit that outlives its semaphore is lost, and leaves nothing', async () => {
    const semaphore = fixture.client().getPermitExpirableSemaphore(fixture.name);
    await semaphore.trySetPermits(1, 600_000);
    const id = await semaphore.acquire(600_000);
    await fixture.redis.pexpire(fixture.name, 1);
    await until(async () => (await fixture.redis.exists(fixture.name)) === 0);
    expect(await semaphore.tryRelease(id)).to.equal(false);
    await until(async () => (await fixture.keys()).length === 0);
  });

  it('tryRelease passes over malformed ids, and frees the rest', async () => {
    const semaphore = fixture.client().getPermitExpirableSemaphore(fixture.name);
    await semaphore.trySetPermits(1);
    const id = await semaphore.acquire();
    expect(await semaphore.tryRelease(['', 'x'])).to.equal(0);
    expect(await semaphore.tryRelease(['x', id])).to.equal(1);
  });

  it('extend takes a unit', async () => {
    const hold = await fixture.client().getLock(fixture.name).lock();
    await hold.extend(10, TimeUnit.MINUTES);
    expect(await fixture.redis.pttl(fixture.name)).to.be.within(500_000, 600_000);
  });

  const surplus = [
    (client) => client.getSemaphore('a', {}, 3),
    (client) => client.getPermitExpirableSemaphore('a', { permits: 3 }, 100),
    (client) => client.getReadWriteLock('a', { fair: true }),
    (client) => client.getReadWriteLock('a').readLock({ fair: true }),
    (client) => client.getTokenLock('a').lock(100, {}, 5),
    (client) => client.getLock('a').lock(1, 'SECONDS', {}),
    (client) => client.getLock('a').tryLock(1, 1, 'SECONDS', {}),
    (client) => client.getLock('a').tryLock({}, undefined, 'SECONDS'),
    (client) => client.getLock('a').withLock(expect.fail, undefined, 100),
    (client) => client.getSemaphore('a').acquire(1, 100),
    (client) => client.getPermitExpirableSemaphore('a').setPermits(2, 100),
    (client) => client.getCountDownLatch('a').trySetCount(2, 100),
    (client) => client.getCountDownLatch('a').countDown(2),
    (client) => client.thread(expect.fail, 'argument'),
    (_, redis) => createClient({ redis }, { keyPrefix: 'app:' }),
  ];
  it('one that a method has no use for is refused before Redis is reached', async () => {
    const redis = fixture.connect({ lazyConnect: true });
    for (const call of surplus) {
      const error = await failsWith('INVALID_ARGUMENT', () =>
        call(fixture.client({ redis }), redis),
      );
      expect(error.message, String(call)).to.match(/takes (no|at most)|only argument/);
    }
    expect(redis.status).to.equal('wait');
  });

  it('a method that serves as a callback still works, and an unlock warns', async () => {
    const client = fixture.client();
    const [semaphore] = [fixture.name].map(client.getSemaphore, client);
    await Promise.all([1, 2].map(semaphore.release, semaphore));
    expect(await semaphore.availablePermits()).to.equal(3);

    const lock = client.getLock(`${fixture.name}lock`);
    const warned = once(process, 'warning');
    await lock.lock().then(lock.unlock.bind(lock));
    expect((await warned)[0].code).to.equal('LEASEHOLD_UNUSED_ARGUMENT');
    expect(await lock.isLocked()).to.equal(false);

    await Promise.resolve('a result').then(semaphore.release.bind(semaphore, 1));
    expect(await semaphore.availablePermits()).to.equal(4);
    await client.close.bind(client, { drain: 10 })('SIGTERM', 15);
    await failsWith('CLIENT_CLOSED', lock.isLocked());
  });
});
