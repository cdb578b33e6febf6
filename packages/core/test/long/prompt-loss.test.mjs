import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, useRedis } from '../support/fixture.mjs';
import { commandsOn, KINDS, take, untilOnRecord } from './support.mjs';

// No renewal comes within a test, so only the watch can find a loss.
const watchdogTimeout = 600_000;

const trackedKeys = async (fixture) => {
  const infos = await fixture.onPrimaries((redis) => redis.info('stats'));
  return infos.reduce((sum, info) => sum + Number(/tracking_total_keys:(\d+)/.exec(info)[1]), 0);
};

async function isGone(signal) {
  expect((await aborted(signal)).message).to.include('Redis no longer has it');
}

for (const topology of ['single', 'sentinel', 'cluster']) {
  describe(`a prompt loss on ${topology}`, () => {
    const fixture = useRedis(topology);
    const untilTracked = (count = 1) => until(async () => (await trackedKeys(fixture)) >= count);
    afterEach(() => fixture.onPrimaries((redis) => redis.flushall()));

    it('follows a deleted key or a forced unlock, for every kind and lease', async () => {
      const client = fixture.client({ watchdogTimeout, keyPrefix: 'a,b:' });
      const cases = Object.entries(KINDS).flatMap(([kind, lockOf]) =>
        [0, 60_000].map((lease) => ({ lock: lockOf(client, fixture.name + kind + lease), lease })),
      );
      const signals = await Promise.all(
        cases.map(async ({ lock, lease }) => (await take(client, lock, { lease })).signal),
      );
      await untilTracked(cases.length);
      for (const [index, { lock, lease }] of cases.entries()) {
        expect(signals[index].aborted).to.equal(false);
        await (lease ? fixture.redis.del(`a,b:${lock.name}`) : lock.forceUnlock());
        await isGone(signals[index]);
      }
    });

    it('follows a permit that another client frees, and spares the others', async () => {
      const [own, other] = [fixture.client({ watchdogTimeout }), fixture.client()].map((client) =>
        client.getPermitExpirableSemaphore(fixture.name),
      );
      await own.trySetPermits(2);
      const work = (spared) =>
        own.withPermit(async ({ id, signal }) => {
          void spared.signal;
          await untilTracked();
          await other.release(id);
          await isGone(signal);
        });
      const outer = (spared) => work(spared).catch(({ code }) => [code, spared.isValid]);
      expect(await own.withPermit(outer)).to.deep.equal(['LOCK_LOST', true]);
    });

    it('goes on after a renewal, a broken connection and a move to another server', async () => {
      const { client, proxy } = await fixture.faultyClient({ watchdogTimeout });
      const hold = await take(client, client.getLock(fixture.name));
      const { signal } = hold;
      await untilTracked();
      await hold.extend(2 * watchdogTimeout);
      await untilTracked();
      proxy.cut();
      if (topology === 'cluster') await fixture.deployment.moveSlot(fixture.name);
      if (topology === 'sentinel') await fixture.deployment.failOverGracefully();
      await until(() =>
        hold.extend(watchdogTimeout).then(
          () => true,
          ({ code }) => code === 'LOCK_LOST',
        ),
      );
      const primary = await fixture.deployment.primaryOf(fixture.name);
      await until(async () =>
        /flags=\w*t\b.*cmd=(eval|ping)/.test(await primary.call('client', 'list')),
      );
      expect(signal.aborted).to.equal(false);
      await primary.call('del', fixture.name);
      await isGone(signal);
    });
  });
}

describe('a prompt loss', () => {
  const fixture = useRedis();
  const untilTracked = () => until(() => trackedKeys(fixture));
  afterEach(() => fixture.redis.flushall());

  async function lasting(client, options) {
    const hold = await take(client, client.getLock(fixture.name), options);
    await untilOnRecord(fixture.client(), fixture.name);
    return hold;
  }

  const ways = {
    'a flush': (redis) => redis.flushall(),
    'a new holder': (redis, name) =>
      redis.multi().del(name).hset(name, 'other:1', 1).pexpire(name, 60_000).exec(),
    'other data': (redis, name) => redis.set(name, 'text'),
  };
  for (const [way, act] of Object.entries(ways)) {
    it(`follows ${way}, for a signal that is first used late`, async () => {
      const { signal } = await lasting(fixture.client({ watchdogTimeout }));
      await untilTracked();
      await act(fixture.redis, fixture.name);
      await isGone(signal);
    });
  }

  it('finds a key that went before the watch began, in any db', async () => {
    const redis = fixture.connect({ db: 2 });
    const client = fixture.client({ watchdogTimeout, redis });
    const [early, late] = await Promise.all(
      ['early', 'late'].map(async (name) => (await take(client, client.getLock(name))).signal),
    );
    await redis.del('early');
    await isGone(early);
    await untilTracked();
    await redis.del('late');
    await isGone(late);
  });

  it('follows a forced unlock where tracking is forbidden', async () => {
    const client = await fixture.clientWithout('client', { watchdogTimeout });
    const { signal } = await lasting(client, { lease: 60_000 });
    await fixture.untilSubscribed();
    await fixture.client().getLock(fixture.name).forceUnlock();
    await isGone(signal);
  });

  it('looks at a key with many holders less often than it changes', async () => {
    const [client, other] = [fixture.client({ watchdogTimeout }), fixture.client()];
    const read = () => take(client, KINDS.read(client, fixture.name));
    const holds = await Promise.all(Array.from({ length: 1_000 }, read));
    const signals = holds.map(({ signal }) => signal);
    await untilTracked();
    await fixture.redis.config('RESETSTAT');
    const start = performance.now();
    for (let turn = 0; turn < 20; turn++)
      await KINDS.read(other, fixture.name).withLock(() => sleep(30));
    const looks = /hexists:calls=(\d+)/.exec(await fixture.redis.info('commandstats'))[1];
    expect(Number(looks)).to.be.below(2_100 + 2 * (performance.now() - start));
    await fixture.redis.del(fixture.name);
    await Promise.all(signals.map(isGone));
  });

  it('does not poll', async () => {
    void (await lasting(fixture.client({ watchdogTimeout }))).signal;
    await untilTracked();
    const commands = await commandsOn(fixture);
    await until(() => commands.filter((command) => command === 'ping').length >= 4);
    // A lasting hold is nominated for `top`, whether or not its signal is in use.
    const isExpected = (command) => /^ping$|^time$|leasehold_top/.test(command);
    expect(commands.filter((command) => !isExpected(command))).to.deep.equal([]);
  });

  it('costs a short hold nothing, and a hold whose signal is unused only its record', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    await lock.withLock(() => undefined);
    const commands = await commandsOn(fixture);
    for (const end = performance.now() + 1_200; performance.now() < end;) {
      await lock.withLock(({ signal }) => sleep(5, 0, { signal }), { note: 'short' });
    }
    const usual =
      / (acquire|release) |^(pttl|hset|pexpire|hdel|publish|exists) |^info replication$/;
    expect(commands.filter((each) => !usual.test(each))).to.deep.equal([]);
    expect(commands.join()).not.to.include('short');
    await lasting(client);
    expect(commands.join()).not.to.match(/tracking|subscribe/);
  });
});

describe('a prompt loss on a sharded address', () => {
  const fixture = useRedis('sharded');

  it('follows a forced unlock', async () => {
    const client = fixture.client({ watchdogTimeout });
    const { signal } = await take(client, client.getLock(fixture.name));
    await fixture.untilSubscribed();
    await fixture.client().getLock(fixture.name).forceUnlock();
    await isGone(signal);
  });
});
