import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { expectEveryKeyToExpire } from '../support/holds.mjs';
import { contendAfterBriefTurn, holdBack, take, untilListening, watched } from './support.mjs';
import { lineKey, placesIn, untilInLine } from '../support/line.mjs';

const WAITER = new URL('waiter.mjs', import.meta.url);
// No wait in these tests can end because a lease did.
const watchdogTimeout = 600_000;

const FACTORIES = ['getLock', 'getFairLock'];

for (const topology of ['sentinel', 'cluster']) {
  describe(`a contended lock on ${topology}`, () => {
    const fixture = useRedis(topology);

    for (const factory of FACTORIES) {
      it(`loses no update, and leaves nothing behind, through ${factory}`, async () => {
        const counter = `{${fixture.name}}count`;
        const tasks = [1, 1, 1, 8].flatMap((count) => {
          const lock = fixture.client({ watchdogTimeout })[factory](fixture.name);
          return Array.from({ length: count }, async () => {
            for (let turn = 0; turn < 20; turn++) {
              await lock.withLock(async () =>
                fixture.redis.set(counter, Number(await fixture.redis.get(counter)) + 1),
              );
            }
          });
        });
        await Promise.all(tasks);
        expect(await fixture.redis.getdel(counter)).to.equal('220');
        await until(
          async () => [...(await fixture.keys()), ...(await fixture.channels())].length === 0,
        );
      });
    }
  });
}

for (const factory of FACTORIES) {
  describe(`a direct grant through ${factory}`, () => {
    const fixture = useRedis();
    const newClient = () => fixture.client({ watchdogTimeout });
    const hold = (client, options) => take(client, client[factory](fixture.name), options);
    const owners = () => fixture.redis.hkeys(fixture.name);
    const untilWaiting = (count) => untilInLine(fixture, count);

    async function forkWaiter() {
      const child = fixture.fork(WAITER, { factory });
      await untilListening(fixture, 1);
      await untilWaiting(1);
      return child;
    }

    it('serves clients in order of arrival, and gives each its whole lease', async () => {
      let held = await hold(newClient());
      const calls = [];
      while (calls.length < 5) await untilWaiting(calls.push(watched(hold(newClient()))));
      await untilListening(fixture, 5);
      await expectEveryKeyToExpire(fixture);
      while (calls.length > 0) {
        await held.release();
        held = await calls.shift();
        expect(await owners()).to.eql([held.owner]);
        expect(await fixture.redis.pttl(fixture.name)).to.be.above(500_000);
        expect(calls.filter(({ isSettled }) => isSettled)).to.eql([]);
      }
      await held.release();
    });

    it('does not start before the holds from before a reconnect have been checked', async () => {
      const { client, proxy, release, call } = await contendAfterBriefTurn(fixture, factory, {
        replicas: false,
      });
      const name = `${fixture.name}gone`;
      const gone = await take(client, client.getLock(name));
      await fixture.redis.del(name);
      const checking = holdBack(proxy, /renew/);
      for (const link of proxy.links) if (!link.isSubscriber) link.cut();
      await checking;
      const wasValidAtStart = call.then(() => gone.isValid);
      await release();
      await Promise.race([call, sleep(100)]);
      proxy.restore();
      expect(await wasValidAtStart).to.equal(false);
    });

    for (const when of ['while its connection is down', 'for a place from before a reconnect']) {
      it(`is claimed first ${when}`, async () => {
        const { client, proxy, release, call } = await contendAfterBriefTurn(fixture, factory, {
          replicas: false,
        });
        const claimed = holdBack(proxy, /acquireIn/);
        for (const link of proxy.links) if (!link.isSubscriber) link.cut();
        if (when.includes('reconnect')) await fixture.untilReachable(client);
        await release();
        await Promise.race([call, claimed]);
        expect(call.isSettled).to.equal(false);
        proxy.restore();
        await call;
      });
    }

    it('passes over a waiter that has been killed', async () => {
      const held = await hold(newClient());
      const child = await forkWaiter();
      const client = newClient();
      const call = hold(client);
      await untilWaiting(2);
      child.kill('SIGKILL');
      await until(async () =>
        (await fixture.channels()).every(
          (it) => !/:[\da-f-]{36}$/.test(it) || it.endsWith(client.id),
        ),
      );
      await held.release();
      await until(async () => (await owners()).length > 0);
      expect(await owners()).to.eql([(await call).owner]);
    });

    it('costs the others only a short lease if the waiter is frozen, which then waits on', async () => {
      const held = await hold(newClient());
      const child = await forkWaiter();
      const [place] = await placesIn(fixture);
      const call = hold(newClient());
      await untilWaiting(2);
      child.kill('SIGSTOP');
      await held.release();
      await until(async () => (await owners())[0] === place.owner);
      expect(await fixture.redis.pttl(fixture.name)).to.be.at.most(2_000);
      const next = await call;
      const message = watched(once(child, 'message'));
      child.kill('SIGCONT');
      await untilWaiting(1);
      expect(message.isSettled).to.equal(false);
      await next.release();
      await message;
    });

    it('gives back a grant that crosses an abort', async () => {
      const held = await hold(newClient());
      const { client, proxy } = await fixture.faultyClient({ watchdogTimeout });
      const controller = new AbortController();
      const call = hold(client, { signal: controller.signal }).catch(() => 'aborted');
      await untilListening(fixture, 1);
      await untilWaiting(1);
      const next = hold(newClient());
      await untilWaiting(2);
      const heldBack = holdBack(proxy, /leave/);
      controller.abort();
      const link = await heldBack;
      await held.release();
      link.resume();
      expect(await call).to.equal('aborted');
      const { owner } = await next;
      expect(await owners()).to.eql([owner]);
    });

    it("has a client's first turn claimed first, so that it may block the loop", async () => {
      const held = await hold(newClient());
      const call = hold(newClient());
      await untilListening(fixture, 1);
      await untilWaiting(1);
      const [granted] = await Promise.all([
        call.then((it) => (blockFor(2_100), it)),
        held.release(),
      ]);
      expect(granted.isValid).to.equal(true);
    });

    it('ends a fixed lease when it was asked to, and wakes the next then', async () => {
      const held = await hold(newClient());
      const brief = hold(newClient(), { lease: 300 });
      await untilWaiting(1);
      const next = hold(newClient());
      await untilWaiting(2);
      await held.release();
      const [lapsed] = await Promise.all([brief, next]);
      await failsWith('LOCK_LOST', lapsed.release());
    });

    it('serves its waiters after Redis has lost the queue', async () => {
      const held = await hold(newClient());
      const turns = [newClient(), newClient()].map(async (it) => (await hold(it)).release());
      await untilWaiting(2);
      await fixture.redis.del(lineKey(fixture));
      await held.release();
      await Promise.all(turns);
      expect(await owners()).to.eql([]);
    });
  });
}

describe("a contended lock for a user who may not touch Leasehold's own", () => {
  const fixture = useRedis();

  for (const [what, rules] of [
    ['keys', ['~test-*', '&*', '+@all']],
    ['channels', ['~*', 'resetchannels', '&redisson_*', '+@all']],
    ['sorted sets', ['~*', '&*', '+@all', '-@sortedset']],
    ['count of subscribers', ['~*', '&*', '+@all', '-pubsub']],
  ]) {
    it(`${what} still goes to everybody, one at a time`, async () => {
      const [username, password] = [fixture.name, 'secret'];
      await fixture.redis.acl('SETUSER', username, 'on', `>${password}`, ...rules);
      const served = new Set();
      let inside = 0;
      const tasks = [0, 1, 2].flatMap((index) => {
        const redis = fixture.bring({ username, password });
        const lock = fixture.client({ redis, watchdogTimeout }).getLock(fixture.name);
        const section = async () => {
          expect(++inside).to.equal(1);
          await fixture.redis.ping();
          served.add(index);
          inside--;
        };
        return [0, 1, 2].map(async () => {
          for (let turn = 0; turn < 30 || served.size < 3; turn++) await lock.withLock(section);
        });
      });
      await Promise.all(tasks);
      expect(await fixture.redis.exists(fixture.name)).to.equal(0);
    });
  }
});
