import { Socket } from 'node:net';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import sinon from 'sinon';
import { slotOf } from '../../dist/redis/protocol/slots.js';
import { namedClient } from '../support/clients.mjs';
import { failsWith, useRedis } from '../support/fixture.mjs';
import {
  DRIVERS_UNDER_TEST,
  hasShardedChannels,
  PRIMITIVES,
  survivesRenewal,
  waitsFor,
} from './support.mjs';
import { untilInLine } from '../support/line.mjs';

describe('on a cluster', () => {
  const fixture = useRedis('cluster');
  const subscribers = async (kind) => {
    const lists = await fixture.onPrimaries((redis) => redis.pubsub(kind).catch(() => []));
    return lists.flat().filter((channel) => channel.includes(fixture.name));
  };

  for (const [version, ioredis] of Object.entries(DRIVERS_UNDER_TEST)) {
    describe(version, () => {
      const client = (options, redisOptions) =>
        fixture.client({ ...options, redis: ioredis.connect(fixture, redisOptions) });

      for (const pubsub of ['auto', 'classic']) {
        it(`wakes a waiter whose slot has moved, with ${pubsub} pub/sub`, async () => {
          const hold = await client({ pubsub }).getLock(fixture.name).lock();
          const waiter = await waitsFor(fixture, client({ pubsub }));
          await fixture.deployment.moveSlot(fixture.name);
          const owner = await fixture.deployment.primaryOf(fixture.name);
          if (pubsub === 'auto' && (await hasShardedChannels(owner))) {
            await until(async () => (await owner.call('pubsub', 'shardchannels')).length > 0);
          }
          await hold.release();
          await waiter.granted;
        });
      }

      it("works through a user's prefix, stringNumbers and disabled offline queue", async () => {
        const prefix = { keyPrefix: 'app:' };
        const [ours, theirs] = namedClient?.hasKeyPrefix === false ? [prefix, {}] : [{}, prefix];
        const options = { ...theirs, stringNumbers: true, enableOfflineQueue: false };
        const hold = await client(ours, options).getFencedLock(fixture.name).lock();
        expect(hold.token).to.be.a('number');
        expect(await fixture.redis.hgetall(`app:${fixture.name}`)).to.eql({ [hold.owner]: '1' });
        const waiter = await waitsFor(fixture, client(ours, options));
        await hold.release();
        await waiter.granted;
      });
    });
  }

  it('takes any name for every primitive', async () => {
    const client = fixture.client();
    for (const odd of ['a{b', 'a}b', 'a{}b', 'a{}b}', '{a}b', '}{', '{{a}}', 'ü \n"', '\ufffd🔒']) {
      for (const [kind, use] of Object.entries(PRIMITIVES)) {
        await use(client, `${fixture.name}${kind}${odd}`);
      }
    }
  });

  it('finds the slot that Redis does', async () => {
    for (const key of ['', '123456789', 'a{b}c', 'a{}b}', '\x7f', 'a\x80', '{ü}a', 'ü{a}', 'a😀']) {
      expect(slotOf(key), key).to.equal(Number(await fixture.redis.cluster('KEYSLOT', key)));
    }
  });

  it('writes the calls of one tick to each node at once, and each fails alone', async () => {
    const client = fixture.client();
    const names = Array.from({ length: 100 }, (_, index) => `${fixture.name}ü${index}`);
    const takeAll = () => Promise.allSettled(names.map((name) => client.getLock(name).lock()));
    await Promise.all((await takeAll()).map(({ value }) => value.release()));
    await fixture.redis.set(names[50], 'data');

    const spies = ['_write', '_writev'].map((method) => sinon.spy(Socket.prototype, method));
    const results = await takeAll().finally(() => spies.forEach((spy) => spy.restore()));
    const writes = spies.flatMap(({ args }) => args.map(([data]) => JSON.stringify(data)));
    expect(writes.filter((text) => text.includes(fixture.name)).length).to.be.within(1, 3);
    expect(results.splice(50, 1)[0].reason.code).to.equal('KEY_CONFLICT');
    expect(results.every(({ value }) => value.isValid)).to.equal(true);
  });

  it('wakes a waiter for any name', async () => {
    const [holder, other] = [fixture.client(), fixture.client()];
    for (const odd of ['a{b', 'a}b', 'a{}b}', '{a}b', '\ufffd🔒']) {
      const hold = await holder.getLock(fixture.name + odd).lock();
      const waiter = await waitsFor(fixture, other, fixture.name + odd);
      await hold.release();
      await waiter.granted;
      await until(async () => (await fixture.channels()).length === 0);
    }
  });

  for (const pubsub of ['auto', 'classic']) {
    it(`wakes and is woken by the Redisson that ${pubsub} pub/sub is meant for`, async () => {
      const { name, deployment } = fixture;
      const owner = await deployment.primaryOf(name);
      const s = pubsub === 'auto' && (await hasShardedChannels(owner)) ? 's' : '';
      const channel = `redisson_lock__channel:{${name}}`;
      const client = fixture.client({ pubsub });
      await fixture.redis.multi().hset(name, 'java:1', 1).pexpire(name, 600_000).exec();
      const waiter = await waitsFor(fixture, client);
      expect(await subscribers(s ? 'SHARDCHANNELS' : 'CHANNELS')).to.include(channel);
      await owner.call('del', name);
      await owner.call(`${s}publish`, channel, '0');
      await waiter.granted;

      const java = fixture.connect({}, { topology: 'single', host: owner.host, port: owner.port });
      const heard = [];
      java.on(`${s}message`, (_, message) => heard.push(message));
      await java[`${s}subscribe`](channel);
      await client.getLock(name).withLock(() => undefined);
      await until(() => heard.includes('0'));
    });
  }

  it('keeps holds, and takes free locks at once, while their slot migrates', async () => {
    const client = fixture.client({ watchdogTimeout: 2_000 });
    const [moved, staying, free] = ['a', 'b', 'c'].map((each) => `{${fixture.name}}${each}`);
    const holds = await Promise.all([moved, staying].map((name) => client.getLock(name).lock()));
    const move = await fixture.deployment.beginSlotMove(moved);
    try {
      await move.moveKeys(moved);
      await Promise.all(holds.map((hold) => survivesRenewal(client, hold)));
      expect(await fixture.client().getLock(moved).tryLock()).to.equal(false);
      await client.getLock(free).withLock(() => undefined, { wait: 0 });
      // One batch deletes the key and then asks for it again.
      const [, again] = await Promise.all([
        holds[1].release(),
        client.thread(() => client.getLock(staying).lock({ wait: 0 })),
      ]);
      await again.release();
    } finally {
      await move.finish();
    }
    await holds[0].release();
  });

  it('makes no second copy of a line on the node that a slot is moving to', async () => {
    const { name, deployment } = fixture;
    // Before Redis 7 a cluster has no line, and the same callers must still be served.
    const hasLine = await hasShardedChannels(deployment.servers[0]);
    const hold = await fixture.client().getLock(name).lock();
    const first = fixture
      .client()
      .getLock(name)
      .withLock(() => 'first');
    if (hasLine) await untilInLine(fixture, 1);
    const move = await deployment.beginSlotMove(name);
    await move.moveKeys(name);
    const { client, proxy } = await fixture.faultyClient();
    const links = new Set();
    const attempt = hasLine ? /acquireInLine \d/ : /acquire \d/;
    proxy.onRequest = (text, link) => attempt.test(text) && links.add(link);
    const second = client.getLock(name).withLock(() => 'second');
    await until(() => links.size === 2);
    expect(await client.getLock(name).tryLock(200)).to.equal(false);
    // MIGRATE refuses a key that the target already has.
    await move.finish();
    await hold.release();
    expect(await Promise.all([first, second])).to.eql(['first', 'second']);
  });

  it('holds back a call with several keys until the migration ends', async () => {
    const lock = fixture.client({ responseTimeout: 20_000 }).getFencedLock(fixture.name);
    await lock.withLock(() => undefined);
    const move = await fixture.deployment.beginSlotMove(fixture.name);
    const refusals = async () => {
      const stats = await fixture.onPrimaries((redis) => redis.info('errorstats'));
      const counts = [...stats.join().matchAll(/TRYAGAIN:count=(\d+)/g)];
      return counts.reduce((sum, [, count]) => sum + Number(count), 0);
    };
    const before = await refusals();
    const locking = lock.lock({ wait: 0 });
    await until(async () => (await refusals()) > before + 2).finally(() => move.finish());
    await (await locking).release();
  });

  it("reads a latch that has only Java's key while its slot migrates", async () => {
    const latch = fixture.client().getCountDownLatch(fixture.name);
    await fixture.redis.set(fixture.name, 3);
    const move = await fixture.deployment.beginSlotMove(fixture.name);
    const reads = Promise.all([latch.getCount(), latch.remainTimeToLive()]);
    expect(await reads.finally(() => move.finish())).to.eql([3, -1]);
  });

  it('does not take a redirection for a resend', async () => {
    const hold = await fixture.client().getLock(fixture.name).lock();
    await fixture.redis.del(fixture.name);
    await fixture.deployment.moveSlot(fixture.name);
    await failsWith('LOCK_LOST', hold.release());
  });

  it('serves other nodes while one is silent, and that one once it is back', async () => {
    const { deployment, name } = fixture;
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_500 });
    const silent = await deployment.primaryOf(name);
    let elsewhere = name;
    while ((await deployment.primaryOf(elsewhere)) === silent) elsewhere += 'x';
    proxy.silenceNode(silent);
    const failing = failsWith('REDIS_UNAVAILABLE', client.getLock(name).tryLock());
    await client.getLock(elsewhere).withLock(() => undefined);
    await failing;
    proxy.restore();
    await client.getLock(name).withLock(() => undefined, { wait: 10_000 });
  });

  it('keeps a waiter while no node can be reached', async () => {
    const hold = await fixture.client().getLock(fixture.name).lock();
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const redis = fixture.bring({}, address);
    const waiter = await waitsFor(fixture, fixture.client({ redis }));
    proxy.goDown();
    await until(() => {
      redis.get('any').catch(() => undefined);
      // ioredis forgets the nodes that it cannot reach, and node-redis keeps them.
      return redis.masters?.every(({ client }) => !client.isReady) ?? redis.nodes().length === 0;
    });
    await hold.release();
    proxy.restore();
    await waiter.granted;
  });

  it('renews 10,000 holds with unrelated names in time', async () => {
    const client = fixture.client({ watchdogTimeout: 9_000, responseTimeout: 9_000 });
    const holds = [];
    while (holds.length < 10_000) {
      const names = Array.from({ length: 1_000 }, (_, i) => `${fixture.name}${holds.length + i}`);
      holds.push(...(await Promise.all(names.map((name) => client.getLock(name).lock()))));
    }
    await survivesRenewal(client, holds.at(-1), 9_000);
    expect(holds.filter((hold) => hold.isValid)).to.have.length(10_000);
    expect(await fixture.keys()).to.have.length(10_000);
  });
});
