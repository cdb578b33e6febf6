import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { blockFor, useRedis } from '../support/fixture.mjs';
import { contendAfterBriefTurn, holdBack, take, UNCOVERED, watched } from './support.mjs';
import { lineKey, placesIn } from '../support/line.mjs';

const KINDS = ['getLock', 'getFairLock'];

describe('the lease that code starts on', () => {
  const fixture = useRedis();
  before(() => CLIENTS['node-redis6'].load());

  const contend = (factory, options) => contendAfterBriefTurn(fixture, factory, options);

  /** A grant that has started on its message alone: nothing that its client sends gets through. */
  const earlyStart = (kind, options) =>
    until(async () => {
      const { proxy, release, call, name } = await contend(kind, options);
      const claimed = holdBack(proxy, /acquireIn|renew/);
      await release();
      await Promise.race([call, claimed]);
      if (call.isSettled) {
        proxy.onRequest = undefined;
        proxy.silence();
        return { proxy, name, hold: await call };
      }
      proxy.restore();
      await (await call).release();
    }, 30_000);

  for (const kind of KINDS) {
    it(`is not that of a grant which was forced open before a refusal, through ${kind}`, async () => {
      const { redis } = fixture;
      const { proxy, release, call, name, owner } = await contend(kind);
      const attempting = holdBack(proxy, /acquireInLine/);
      await redis.publish(`${lineKey({ name })}:${owner.split(':')[0]}`, 'attempt');
      const link = await attempting;
      const subscriber = [...proxy.links].find((each) => each.isSubscriber);
      subscriber.replies.hold();
      await release();
      await redis.multi().del(name).hset(name, 'rival:1', 1).pexpire(name, 60_000).exec();
      link.requests.resume();
      await until(async () => (await placesIn({ redis, name })).length === 1);
      await sleep(50);

      const claimed = holdBack(proxy, /acquireInLine/);
      subscriber.replies.resume();
      await Promise.race([call, claimed]);
      expect(call.isSettled).to.equal(false);
    });
  }

  for (const [trouble, endure] of [
    ['a block of 3 s', () => blockFor(3_000)],
    ['a link that is silent for 2.5 s', () => sleep(2_500)],
  ]) {
    for (const flushes of [false, true]) {
      it(`outlasts ${trouble} after a direct grant${flushes ? ' and SCRIPT FLUSH' : ''}`, async () => {
        const grants = [];
        for (const driver of ['ioredis5', 'node-redis6']) {
          for (const kind of KINDS) {
            const name = `${fixture.name}${driver}.${kind}`;
            grants.push(await earlyStart(kind, { name, driver }));
          }
        }
        if (flushes) await fixture.redis.script('FLUSH');
        await endure();
        for (const { proxy, name, hold } of grants) {
          expect(hold.isValid, name).to.equal(true);
          expect(await fixture.redis.hkeys(name), name).to.eql([hold.owner]);
          proxy.restore();
          await hold.release();
        }
      }).timeout(60_000);
    }
  }

  for (const kind of KINDS) {
    it(`is claimed first by a waiter of ${kind} that came over a second ago`, async () => {
      const { proxy, release, call, owner } = await contend(kind);
      await sleep(1_050);
      const claimed = holdBack(proxy, /acquireIn/);
      await release();
      await claimed;
      expect(await fixture.redis.hkeys(fixture.name)).to.eql([owner]);
      expect(await fixture.redis.pttl(fixture.name)).to.be.at.most(2_000);
      expect(call.isSettled).to.equal(false);
      proxy.restore();
      await call;
      expect(await fixture.redis.pttl(fixture.name)).to.be.above(20_000);
    });
  }

  const watchdogTimeout = 3_000;
  for (const [what, run] of [
    ['a lock', (client, name, task) => client.getLock(name).withLock(task, UNCOVERED)],
    [
      'a fair lock with no wait',
      (client, name, task) => client.getFairLock(name).withLock(task, { ...UNCOVERED, wait: 0 }),
    ],
    [
      'a read lock',
      (client, name, task) => client.getReadWriteLock(name).readLock().withLock(task, UNCOVERED),
    ],
    ['a flight', (client, name, task) => client.getSingleFlight(name).run(task, UNCOVERED)],
    [
      'a fixed lease',
      (client, name, task) => client.getLock(name).withLock(task, { lease: watchdogTimeout }),
    ],
  ]) {
    it(`is renewed first if the grant of ${what} is read late`, async () => {
      const { client, proxy } = await fixture.faultyClient({
        watchdogTimeout,
        responseTimeout: 20_000,
      });
      await run(client, fixture.name, () => 0);
      const heldBack = holdBack(proxy, /acquire/, 'replies');
      let renewals = 0;
      const call = run(client, fixture.name, () => renewals);
      const link = await heldBack;
      proxy.onRequest = (text) => (renewals += /renew/.test(text) ? 1 : 0);
      await sleep(watchdogTimeout / 3 + 20);
      link.resume();
      expect(await call).to.be.at.least(1);
    });
  }

  it('is not started on if the lock has gone by the time that its late grant is read', async () => {
    const options = { watchdogTimeout, responseTimeout: 20_000 };
    const { client, proxy } = await fixture.faultyClient(options);
    const heldBack = holdBack(proxy, /acquire/, 'replies');
    const call = take(client, client.getLock(fixture.name), UNCOVERED);
    const link = await heldBack;
    await until(() => fixture.redis.del(fixture.name));
    await sleep(watchdogTimeout / 3 + 20);
    link.resume();
    const hold = await call;
    expect(await fixture.redis.hkeys(fixture.name)).to.eql([hold.owner]);
  });

  it('is given up in the time of one request if the renewal of a late grant is not answered', async () => {
    const [responseTimeout, lease] = [4_000, 4_800];
    const { client, proxy } = await fixture.faultyClient({ responseTimeout });
    const later = await fixture.faultyClient({ responseTimeout });
    const attempt = (by, name) => by.getLock(name).withLock(() => 0, { wait: 0, lease });
    await attempt(client, fixture.name);
    await attempt(later.client, fixture.name);
    const heldBack = holdBack(proxy, /acquire/, 'replies');
    const call = attempt(client, fixture.name).catch((error) => error.code);
    const link = await heldBack;
    const renewal = holdBack(proxy, /renew/);

    // This one is made after the first, and before the renewal, so it times out between the two.
    await sleep(lease / 6);
    later.proxy.silence();
    const laterCall = watched(attempt(later.client, `${fixture.name}later`));
    await sleep(lease / 6 + 20);
    link.resume();
    await renewal;
    expect(await call).to.equal('REDIS_UNAVAILABLE');
    expect(laterCall.isSettled).to.equal(false);
    for (const each of [proxy, later.proxy]) each.restore();
    await laterCall.catch(() => undefined);
    await until(async () => (await fixture.redis.exists(fixture.name)) === 0);
  });
});
