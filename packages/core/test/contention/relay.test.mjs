import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { isFreeFor } from '../support/holds.mjs';
import { holdBack, take, watched } from './support.mjs';

describe('a hand-over that does not wait for Redis', () => {
  const fixture = useRedis();
  const owners = () => fixture.redis.hkeys(fixture.name);

  /**
   * Lines up a holder and its waiters, and releases the holder with what follows held back. An early
   * start needs an answer under 50 ms old, so where a busy machine gives none it lines up afresh.
   */
  async function relay({ waiters = 1, options, terms, lane = 'requests' } = {}) {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 20_000, ...options });
    const lock = client.getLock(fixture.name);
    await Promise.all(Array.from({ length: 8 }, () => lock.withLock(() => 1)));
    return until(async () => {
      const [first, ...calls] = Array.from({ length: waiters + 1 }, () =>
        take(client, lock, terms),
      );
      const predecessor = await first;
      const heldBack = holdBack(proxy, /swap|handOver|release/, lane);
      let hasStarted = false;
      const onAcquired = () => (hasStarted = true);
      client.on('acquired', onAcquired);
      const release = watched(predecessor.release());
      client.off('acquired', onAcquired);
      const link = await heldBack;
      const [successor, ...later] = calls.map(watched);
      if (hasStarted) {
        return { client, proxy, lock, link, predecessor, release, hold: await successor, later };
      }
      link.resume();
      for (const call of calls) await (await call).release();
    });
  }

  it('starts the successor while Redis has the predecessor, whose release waits', async () => {
    const { link, predecessor, release, hold } = await relay();
    expect([hold.isValid, predecessor.isValid]).to.eql([true, false]);
    expect(await owners()).to.eql([predecessor.owner]);
    const rival = fixture.client();
    expect(await isFreeFor(rival, rival.getLock(fixture.name))).to.equal(false);
    expect(release.isSettled).to.equal(false);
    link.resume();
    await release;
    expect(await owners()).to.eql([hold.owner]);
    await hold.release();
    expect(await owners()).to.eql([]);
  });

  for (const lane of ['requests', 'replies']) {
    it(`frees the lock for a successor that is done before the swap's ${lane} arrive`, async () => {
      const { link, release, hold } = await relay({ lane });
      const last = hold.release();
      link.resume();
      await Promise.all([release, last]);
      expect(await owners()).to.eql([]);
    });
  }

  it('tells the successor and the releaser if the swap finds the lock gone', async () => {
    const { link, release, hold } = await relay();
    const rival = fixture.client();
    await rival.getLock(fixture.name).forceUnlock();
    const taken = await take(rival, rival.getLock(fixture.name));
    link.resume();
    expect((await aborted(hold.signal)).code).to.equal('LOCK_LOST');
    await failsWith('LOCK_LOST', release);
    await failsWith('LOCK_LOST', hold.release());
    expect(await owners()).to.eql([taken.owner]);
  });

  it("ends the successor by its predecessor's deadline if Redis never answers", async () => {
    const { proxy, hold } = await relay({ options: { watchdogTimeout: 1_500 } });
    proxy.silence();
    await until(async () => (await owners()).length === 0);
    expect(hold.isValid).to.equal(false);
  });

  it("keeps the successor's lock when the releaser's call fails, and swaps afterwards", async () => {
    const { proxy, release, hold, predecessor } = await relay({
      options: { responseTimeout: 1_000 },
    });
    await failsWith('REDIS_UNAVAILABLE', release);
    expect(await owners()).to.eql([predecessor.owner]);
    proxy.cut();
    await until(async () => (await owners())[0] === hold.owner);
    await hold.extend(60_000);
    expect(await owners()).to.eql([hold.owner]);
    await hold.release();
  });

  it('counts a swap once if its answer is lost', async () => {
    const { link, release, hold } = await relay({ lane: 'replies' });
    await until(async () => (await owners())[0] === hold.owner);
    link.cut();
    await release;
    expect(await fixture.redis.hgetall(fixture.name)).to.eql({ [hold.owner]: '1' });
    await hold.release();
  });

  it('lets a successor re-enter, extend and hand off before the swap has run', async () => {
    for (const use of [
      ({ lock, hold }) => lock.withLock(() => lock.getHoldCount(), { hold }).then((n) => n === 2),
      ({ hold }) =>
        hold.extend(90_000).then(async () => (await fixture.redis.pttl(fixture.name)) > 60_000),
      async ({ client, lock, hold }) => {
        const claimed = await take(client, lock, { ticket: await hold.handOff(60_000) });
        return claimed.release().then(() => true);
      },
    ]) {
      const parts = await relay();
      const used = use(parts);
      parts.link.resume();
      expect(await used).to.equal(true);
      await Promise.all([parts.release, parts.hold.release()]);
      expect(await owners()).to.eql([]);
    }
  });

  it('leaves nothing behind if the client closes in the middle', async () => {
    const { client, link, hold } = await relay({ waiters: 3 });
    const closed = client.close({ release: true });
    link.resume();
    await closed;
    expect([hold.isValid, await owners()]).to.eql([false, []]);
  });

  it('is used under maxStall too', async () => {
    const { link, predecessor, release, hold } = await relay({ terms: { maxStall: 60_000 } });
    expect(await owners()).to.eql([predecessor.owner]);
    link.resume();
    await Promise.all([release, hold.release()]);
  });

  it('hands on no fixed lease that a nested call has put under the watchdog', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    let [isReleasing, earlyStarts] = [false, 0];
    client.on('acquired', () => (earlyStarts += isReleasing ? 1 : 0));
    for (let round = 0; round < 10; round++) {
      const [first, next] = [take(client, lock, { lease: 5_000 }), take(client, lock)];
      const outer = await first;
      const inner = await take(client, lock, { hold: outer });
      await outer.release();
      isReleasing = true;
      const release = inner.release();
      isReleasing = false;
      await Promise.all([release, (await next).release()]);
    }
    expect(earlyStarts).to.equal(0);
  });

  it('starts nobody on an answer that is more than 50 ms old', async () => {
    const { link, hold, later } = await relay({ waiters: 2 });
    blockFor(60);
    const release = hold.release();
    await owners();
    expect(later[0].isSettled).to.equal(false);
    link.resume();
    await release;
    await (await later[0]).release();
  });

  it("does not run the successor's code under the predecessor's hold", async () => {
    const lock = fixture.client().getLock(fixture.name);
    const counts = Array.from({ length: 50 }, () => lock.withLock(() => lock.getHoldCount()));
    expect(new Set(await Promise.all(counts))).to.eql(new Set([1]));
  });

  for (const [what, lockOf, options] of [
    ['a fenced lock', (client, name) => client.getFencedLock(name), {}],
    ['a fair lock', (client, name) => client.getFairLock(name), {}],
    ['a fixed lease', (client, name) => client.getLock(name), { lease: 60_000 }],
  ]) {
    it(`is not used for ${what}`, async () => {
      const client = fixture.client();
      const lock = lockOf(client, fixture.name);
      let [isReleasing, earlyStarts] = [false, 0];
      client.on('acquired', () => (earlyStarts += isReleasing ? 1 : 0));
      const turn = async () => {
        const hold = await take(client, lock, options);
        isReleasing = true;
        const release = hold.release();
        isReleasing = false;
        await release;
      };
      await Promise.all(Array.from({ length: 100 }, turn));
      expect(earlyStarts).to.equal(0);
    });
  }
});
