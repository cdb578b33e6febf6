import { inspect } from 'node:util';
import { LeaseholdError, TimeUnit } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from './support/fixture.mjs';

describe('the lock', () => {
  const fixture = useRedis();
  let client, name, lock;
  beforeEach(() => {
    client = fixture.client();
    name = fixture.name;
    lock = client.getLock(name);
  });

  const expectTtl = async (ttl) =>
    expect(await fixture.redis.pttl(name)).to.be.within(ttl - 5_000, ttl);

  const forms = [
    ['tryLock', [], 30_000],
    ['tryLock', [0, 90_000], 90_000],
    ['tryLock', [-1, -1], 30_000],
    ['tryLock', [1, 2, TimeUnit.MINUTES], 120_000],
    ['tryLock', [1, TimeUnit.SECONDS], 30_000],
    ['tryLock', [{ lease: 60_000 }], 60_000],
    ['tryLock', [100, 40, TimeUnit.DAYS], 3_456_000_000],
    ['lock', [], 30_000],
    ['lock', [0], 30_000],
    ['lock', [1.5, TimeUnit.HOURS], 5_400_000],
    ['lock', [{ wait: 2 ** 40, lease: 20_000.2 }], 20_001],
  ];
  for (const [method, args, ttl] of forms) {
    it(`reads ${method}(${inspect(args).slice(1, -1).trim()}) as a lease of ${ttl} ms`, async () => {
      await lock[method](...args);
      await expectTtl(ttl);
      expect(lock.hold.isValid).to.equal(true);
      await lock.unlock();
    });
  }

  it('keeps waiting, and holding, beyond the range of setTimeout', async () => {
    const hold = await fixture.client().getLock(name).lock(40, TimeUnit.DAYS);
    const waiting = lock.tryLock(40, TimeUnit.DAYS);
    expect(await fixture.client().getLock(name).tryLock(50)).to.equal(false);
    expect(hold.signal.aborted).to.equal(false);
    await hold.release();
    expect(await waiting).to.equal(true);
  });

  it('answers questions about a free and a held lock', async () => {
    const ask = () =>
      Promise.all([lock.isLocked(), lock.isHeldByCurrentThread(), lock.getHoldCount()]);
    expect(lock.name).to.equal(name);
    expect(await ask()).to.deep.equal([false, false, 0]);
    expect(await lock.remainTimeToLive()).to.equal(-2);
    await lock.lock(60_000);
    expect(await ask()).to.deep.equal([true, true, 1]);
    expect(await client.thread(ask)).to.deep.equal([true, false, 0]);
    expect(await lock.remainTimeToLive()).to.be.within(50_000, 60_000);
  });

  for (const odd of [
    'a b',
    `"'\\`,
    '{a}',
    'a{b',
    'a}b',
    'a\r\nb',
    '锁🔒قفل',
    '__proto__',
    ']]..os.exit()',
    'é'.repeat(32_768),
  ]) {
    it(`locks and wakes with the name ${JSON.stringify(odd.slice(0, 16))}`, async () => {
      const hold = await client.getLock(odd).lock(600_000);
      expect(await fixture.redis.hgetall(odd)).to.deep.equal({ [hold.owner]: '1' });
      const waiting = fixture
        .client()
        .getLock(odd)
        .withLock(() => 'woken');
      await until(async () =>
        (await fixture.redis.pubsub('CHANNELS')).some((c) => c.includes(odd)),
      );
      await hold.release();
      expect(await waiting).to.equal('woken');
    });
  }

  describe('withLock', () => {
    it("returns the function's result and releases", async () => {
      expect(await lock.withLock(async (hold) => hold.name)).to.equal(name);
      expect(await lock.isLocked()).to.equal(false);
    });

    it("prefers the function's error to a loss", async () => {
      const error = new Error('out of stock');
      const fail = () => {
        throw error;
      };
      expect(await lock.withLock(fail).catch((e) => e)).to.equal(error);
      expect(await lock.isLocked()).to.equal(false);
      expect(
        await lock.withLock(() => fixture.redis.del(name).then(fail)).catch((e) => e),
      ).to.equal(error);
    });

    it('rejects if the key was gone by the time of the release', () =>
      failsWith(
        'LOCK_LOST',
        lock.withLock(() => fixture.redis.del(name)),
      ));

    it('gives the result of finished work when only the release fails', async () => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_000 });
      const errors = [];
      client.on('error', (error) => errors.push(error));
      const work = () => (proxy.goDown(), 'charged');
      expect(await client.getLock(name).withLock(work)).to.equal('charged');
      expect(errors.at(-1)).to.include({ code: 'REDIS_UNAVAILABLE', lockName: name });
    });
  });

  describe('a hold', () => {
    it('extends to at least the given time, and never shortens', async () => {
      const hold = await lock.lock(1_000);
      await hold.extend(60_000);
      await hold.extend(10);
      await expectTtl(60_000);
      expect(await fixture.client().getLock(name).tryLock(1_100)).to.equal(false);
      expect(hold.isValid).to.equal(true);
      await hold.release();
      await failsWith('LOCK_NOT_HELD', hold.extend(1_000));
    });

    it('is not shortened by the watchdog after an extension', async () => {
      const hold = await fixture.client({ watchdogTimeout: 1_500 }).getLock(name).lock();
      await hold.extend(60_000);
      expect(await lock.tryLock(700)).to.equal(false);
      await expectTtl(60_000);
    });

    it('is renewed while any level asks for the watchdog, and no longer', async () => {
      const renewing = fixture.client({ watchdogTimeout: 1_200 }).getLock(name);
      const outer = await renewing.lock(1_000);
      await renewing.lock();
      expect(await lock.tryLock(1_500)).to.equal(false);
      await renewing.unlock();
      expect((await aborted(outer.signal)).code).to.equal('LOCK_LOST');
    });

    it('releases when disposed of, without aborting its signal', async () => {
      const hold = await lock.lock();
      const { signal } = hold;
      await hold[Symbol.asyncDispose]();
      expect([await lock.isLocked(), hold.isValid, signal.aborted]).to.deep.equal([
        false,
        false,
        false,
      ]);
    });

    it('is lost when the wall clock jumps past its lease, as after a suspend', async () => {
      const hold = await lock.lock(600_000);
      const { now } = Date;
      Date.now = () => now() + 600_000;
      try {
        expect(hold.isValid).to.equal(false);
      } finally {
        Date.now = now;
      }
    });

    it('is not granted by a reply that arrives after the lease', async () => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 30_000 });
      for (const link of proxy.links) link.replies.hold();
      const attempt = failsWith('REDIS_UNAVAILABLE', client.getLock(name).tryLock(0, 1_000));
      await until(() => lock.isLocked());
      await lock.lock();
      proxy.restore();
      expect((await attempt).message).to.include('longer than the lease');
      expect(await lock.getHoldCount()).to.equal(1);
    });

    it('stops being renewed when Redis refuses its unlock', async () => {
      const client = await fixture.clientWithout('hdel', { watchdogTimeout: 1_200 });
      const hold = await client.getLock(name).lock();
      await failsWith('REDIS_REFUSED', hold.release());
      expect(await lock.tryLock(10_000)).to.equal(true);
    });
  });

  describe('forceUnlock', () => {
    it('wakes a waiter, and the old holder learns of it', async () => {
      const hold = await lock.lock(600_000);
      const waiting = fixture.client().getLock(name).lock();
      await fixture.untilSubscribed();
      expect(await fixture.client().getLock(name).forceUnlock()).to.equal(true);
      const next = await waiting;
      await failsWith('LOCK_LOST', hold.release());
      await next.release();
      expect(await lock.forceUnlock()).to.equal(false);
      await until(async () => (await fixture.keys()).length === 0);
    });

    it('spares the next holder when it is resent', async () => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 30_000 });
      await fixture.client().getLock(name).lock(600_000);
      const dropped = proxy.dropReplyTo(/forceUnlock/);
      const forced = client.getLock(name).forceUnlock();
      await dropped.then(() => proxy.goDown());
      await lock.lock();
      proxy.restore();
      expect(await forced).to.equal(true);
      expect(await lock.getHoldCount()).to.equal(1);
    });

    it("refuses an application's hash even if it has a TTL", async () => {
      await fixture.redis.multi().hset(name, 'visits', 7).expire(name, 600).exec();
      await failsWith('KEY_CONFLICT', lock.forceUnlock());
      expect(await fixture.redis.hget(name, 'visits')).to.equal('7');
    });
  });

  it('leaves no endless key when the user may not set a TTL', async () => {
    await fixture.redis.acl(
      'SETUSER',
      'timeless',
      'on',
      '>secret',
      '~*',
      '&*',
      '+@all',
      '-pexpire',
    );
    const redis = fixture.connect({ username: 'timeless', password: 'secret' });
    await failsWith('REDIS_REFUSED', fixture.client({ redis }).getLock(name).tryLock());
    expect(await fixture.keys()).to.deep.equal([]);
  });

  it('fails only the caller of a bad or forbidden key in a batch', async () => {
    await fixture.redis.set(`${name}data`, 'x');
    await fixture.redis.acl('SETUSER', 'fenced-in', 'on', '>secret', `~${name}*`, '&*', '+@all');
    const limited = fixture.client({
      redis: fixture.connect({ username: 'fenced-in', password: 'secret' }),
    });
    const names = [`${name}a`, `${name}data`, 'forbidden', `${name}b`];
    const results = await Promise.all(
      names.map((each) =>
        limited
          .getLock(each)
          .tryLock()
          .catch((e) => e),
      ),
    );
    expect(results.map((result) => result.code ?? result)).to.deep.equal([
      true,
      'KEY_CONFLICT',
      'REDIS_REFUSED',
      true,
    ]);
    expect(results[1]).to.be.instanceOf(LeaseholdError).and.include({ lockName: names[1] });
  });
});
