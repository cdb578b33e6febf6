import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { FaultyProxy, RedisServer, Twemproxy, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { DRIVERS, hasShardedChannels, PRIMITIVES, waitsFor } from '../topology/support.mjs';
import { startAnsweringProxy } from './support/answering-proxy.mjs';

const twenty = (stem) => Array.from({ length: 20 }, (_, index) => `${stem}${index}`);

/** Takes twenty names in one tick, and gives those that a rival is granted as well. */
async function grantedTwice(client, rival, stem) {
  const names = twenty(stem);
  await Promise.all(names.map((name) => client.getLock(name).lock(600_000)));
  const twice = [];
  for (const name of names) if (await rival.getLock(name).tryLock()) twice.push(name);
  return twice;
}

for (const shape of ['sharded', 'twemproxy']) {
  describe(`one address (${shape})`, () => {
    const fixture = useRedis(shape);

    for (const [version, ioredis] of Object.entries(DRIVERS)) {
      it(`serves every primitive at once through a client of ${version}`, async () => {
        const client = fixture.client({ redis: ioredis.connect(fixture) });
        const tours = Object.entries(PRIMITIVES).flatMap(([kind, use]) =>
          ['', '{tag}', 'a}b'].map((odd) => use(client, fixture.name + kind + odd)),
        );
        await Promise.all(tours);
        expect(await grantedTwice(client, fixture.client(), fixture.name)).to.deep.equal([]);
        // Each is discarded on the server that has it.
        await until(async () => (await fixture.keys()).every((key) => !key.includes('receipt')));
      });
    }

    it('keeps names with one hash tag apart if need be', async () => {
      const stem = `{tag}${fixture.name}`;
      expect(await grantedTwice(fixture.client(), fixture.client(), stem)).to.deep.equal([]);
    });

    it('finds the last fencing token of every name', async () => {
      const client = fixture.client();
      for (const name of twenty(fixture.name)) {
        const lock = client.getFencedLock(name);
        expect(await lock.withLock(({ token }) => token)).to.equal(await lock.getToken());
      }
    });

    it('wakes those who wait for a latch, a permit and a token lock', async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      const [latch, semaphore, token] = twenty(fixture.name);
      await a.getCountDownLatch(latch).trySetCount(1);
      const held = await a.getTokenLock(token).lock(600_000);
      const signal = AbortSignal.timeout(20_000);
      const waits = Promise.all([
        b.getCountDownLatch(latch).await({ signal }),
        b.getSemaphore(semaphore).acquire({ signal }),
        b.getTokenLock(token).lock(1_000, { signal, token: 'next' }),
      ]);
      expect(await b.getCountDownLatch(latch).await(100)).to.equal(false);
      await a.getCountDownLatch(latch).countDown();
      await a.getSemaphore(semaphore).release();
      await a.getTokenLock(token).unlock(held);
      expect(await waits).to.deep.equal([true, undefined, 'next']);
    });

    it('says who holds a lock', async () => {
      await fixture.client().getLock(fixture.name).lock();
      const inspector = fixture.client();
      const where = async () => (await inspector.inspect(fixture.name)).owners[0].process;
      expect((await until(where)).pid).to.equal(process.pid);
    });

    if (shape === 'sharded') {
      it('lists its locks', async () => {
        const names = twenty(fixture.name);
        const client = fixture.client();
        await Promise.all(names.map((name) => client.getLock(name).lock()));
        expect(await namesOf(client.list(`${fixture.name}*`))).to.have.members(names);
      });

      it('wakes a client that takes it for a cluster', async () => {
        const { servers, address } = fixture.deployment;
        const asCluster = { topology: 'cluster', nodes: [address] };
        const pubsub = (await hasShardedChannels(servers[0])) ? 'sharded' : 'classic';
        const hold = await fixture.client().getLock(fixture.name).lock(600_000);
        const { granted } = await waitsFor(fixture, fixture.client({ pubsub }, asCluster));
        await hold.release();
        await granted;
      });
      return;
    }

    it('names what it cannot carry, takes nothing, and goes on locking', async () => {
      const { host, port } = fixture.deployment.address;
      const client = fixture.client();
      const tryWith = (options) => fixture.client(options).getLock(fixture.name).tryLock();
      const calls = {
        SCAN: () => namesOf(client.list()),
        replicas: () => tryWith({ replicas: { count: 1, timeout: 100 } }),
        'db other than 0': () => tryWith({ redis: `redis://${host}:${port}/1` }),
      };
      for (const [what, call] of Object.entries(calls)) {
        expect((await failsWith('REDIS_REFUSED', call)).message)
          .to.include('proxy')
          .and.include(what);
      }
      expect(await client.getLock(fixture.name).tryLock()).to.equal(true);
    });

    it('is found to be a proxy though it was down at the first call', async () => {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      proxy.goDown();
      const client = fixture.client({ responseTimeout: 1_000 }, address);
      await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).tryLock());
      proxy.restore();
      await fixture.untilReachable(client);
      expect(await grantedTwice(client, fixture.client(), fixture.name)).to.deep.equal([]);
    });

    it("goes on through the user's client after a spell of READONLY", async () => {
      const client = fixture.client({ redis: fixture.connect(), responseTimeout: 1_000 });
      const server = await fixture.deployment.primaryOf(fixture.name);
      const other = fixture.deployment.servers.find((each) => each !== server);
      await server.call('replicaof', other.host, other.port);
      const error = await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).tryLock());
      await server.call('replicaof', 'no', 'one');
      expect(error.message).to.include('READONLY');
      expect(await client.getLock(fixture.name).tryLock()).to.equal(true);
    });

    it("keeps one shard's holds while the other hangs, if it has a timeout", async () => {
      const { servers } = fixture.deployment;
      const twemproxy = await Twemproxy.start(servers, { timeout: 300 });
      fixture.defer(() => twemproxy.stop());
      const redis = `redis://${twemproxy.host}:${twemproxy.port}`;
      const client = fixture.client({ redis, watchdogTimeout: 4_500 });
      const holds = await Promise.all(
        twenty(fixture.name).map((name) => client.getLock(name).lock()),
      );
      const ports = await Promise.all(holds.map(({ name }) => twemproxy.portServing(name)));
      const on = (server) => holds.filter((_, index) => ports[index] === server.port);
      servers[0].signal('SIGSTOP');
      fixture.defer(() => servers[0].signal('SIGCONT'));
      await until(() => on(servers[0]).every((hold) => !hold.isValid));
      expect(new Set(on(servers[1]).map((hold) => hold.isValid))).to.deep.equal(new Set([true]));
    });

    it("takes a dead shard for an outage, and keeps the other shard's holds", async () => {
      const { deployment } = fixture;
      const names = twenty(fixture.name);
      const servers = await Promise.all(names.map((name) => deployment.primaryOf(name)));
      const [dead, healthy] = deployment.servers.map((each) => names[servers.indexOf(each)]);
      const client = fixture.client({ responseTimeout: 1_000, watchdogTimeout: 2_400 });
      const [doomed, kept] = await Promise.all(
        [dead, healthy].map((name) => client.getLock(name).lock()),
      );
      await deployment.servers[0].kill();
      await failsWith('REDIS_UNAVAILABLE', client.getLock(dead).tryLock());
      const waiting = client.getLock(dead).lock({ wait: 30_000 });
      await until(() => !doomed.isValid);
      await deployment.servers[0].revive();
      expect((await waiting).isValid).to.equal(true);
      await kept.extend(10_000);
    });
  });
}

describe('twemproxy with a password', () => {
  const fixture = useRedis();

  it('serves the right one, and names a wrong or a missing one', async () => {
    const server = await RedisServer.start(['--requirepass', 'hunter2']);
    fixture.defer(() => server.stop());
    const twemproxy = await Twemproxy.start([server], { redis_auth: 'hunter2' });
    fixture.defer(() => twemproxy.stop());
    const tryAs = (account) =>
      fixture
        .client({ redis: `redis://${account}${twemproxy.host}:${twemproxy.port}` })
        .getLock(fixture.name)
        .tryLock();
    for (const account of [':hunter2-wrong@', '']) {
      const error = await failsWith('REDIS_REFUSED', tryAs(account));
      expect(inspect(error, { depth: 9 }))
        .to.match(/invalid password|NOAUTH/)
        .and.not.include('hunter2');
    }
    expect(await tryAs(':hunter2@')).to.equal(true);
  });
});

describe('a server that is given its password late', () => {
  const fixture = useRedis();

  it('is not taken for a proxy', async () => {
    const redis = fixture.bring({ password: 'hunter2' }, undefined, CLIENTS['node-redis5-resp2']);
    const client = fixture.client({ redis, responseTimeout: 1_000 });
    await client
      .getLock(fixture.name)
      .isLocked()
      .catch(() => undefined);
    await fixture.redis.config('SET', 'requirepass', 'hunter2');
    await fixture.untilReachable(client);
    await client.getLock(fixture.name).lock();
    // Behind a proxy, nothing can be listed.
    expect(await namesOf(client.list())).to.deep.equal([fixture.name]);
  });
});

describe('a proxy that answers for itself, as Envoy does', () => {
  const fixture = useRedis();
  let servers;
  before(async () => (servers = await RedisServer.startGroup(2, () => [])));
  after(() => Promise.all(servers.map((server) => server.stop())));

  const HELLO = ['server', 'redis', 'version', '7.0.0', 'mode', 'standalone'];
  const unknown = ([command, ...args]) =>
    new Error(`ERR unknown command '${command}', with args beginning with: ${args.join(' ')}`);
  const manners = {
    'with "unsupported command"': ([command]) => new Error(`unsupported command '${command}'`),
    'with "unknown command"': unknown,
    'as if it were one server': (words) =>
      ({ hello: HELLO, eval: 1, info: 'loading:0', client: 'OK' })[words[0]] ?? unknown(words),
  };

  async function through(shards, answer) {
    const proxy = await startAnsweringProxy(shards, answer);
    fixture.defer(() => proxy.stop());
    return proxy.url;
  }

  for (const [how, answer] of Object.entries(manners)) {
    for (const count of [2, 1]) {
      it(`excludes, and serves a waiter, over ${count} of them, answering ${how}`, async () => {
        const redis = await through(servers.slice(0, count), answer);
        const [client, rival] = [fixture.client({ redis }), fixture.client({ redis })];
        expect(await grantedTwice(client, rival, fixture.name)).to.deep.equal([]);
        const hold = await client.getLock(fixture.name).lock(600_000);
        const waiting = rival.getLock(fixture.name).lock({ signal: AbortSignal.timeout(20_000) });
        expect(await rival.getLock(fixture.name).tryLock(300)).to.equal(false);
        await hold.release();
        expect((await waiting).isValid).to.equal(true);
      });
    }
  }

  for (const when of ['between calls', 'while a call is out']) {
    it(`is noticed when it takes over the address of one server ${when}`, async () => {
      const shards = servers.slice(0, 1);
      const front = await startAnsweringProxy(shards, manners['as if it were one server']);
      const proxy = await FaultyProxy.start(front);
      fixture.defer(() => proxy.stop().then(() => front.stop()));
      const client = fixture.client({ redis: proxy.url, responseTimeout: 20_000 });
      // Two, so that the next request waits for company.
      await Promise.all([1, 2].map(() => client.getLock(fixture.name).isLocked()));

      const takeOver = (_, link) => {
        proxy.onRequest = undefined;
        link?.requests.hold();
        shards.push(servers[1]);
        proxy.cut();
      };
      if (when === 'between calls') {
        takeOver();
        await until(() => proxy.links.size === 0);
      } else proxy.onRequest = takeOver;
      const rival = fixture.client({ redis: front.url });
      expect(await grantedTwice(client, rival, fixture.name)).to.deep.equal([]);
    });
  }

  it('is noticed when it takes over the address while a probe is out', async () => {
    const shards = servers.slice(0, 1);
    const front = await startAnsweringProxy(shards, manners['as if it were one server']);
    const proxy = await FaultyProxy.start(front);
    fixture.defer(() => proxy.stop().then(() => front.stop()));
    const redis = fixture.connect({}, { topology: 'single', host: proxy.host, port: proxy.port });
    await once(redis, 'ready');
    const [shared] = proxy.links;
    const client = fixture.client({ redis, responseTimeout: 20_000 });
    const scriptsRun = async () =>
      Number(/_eval:calls=(\d+)/.exec(await shards[0].call('info', 'commandstats'))?.[1] ?? 0);
    const before = await scriptsRun();

    proxy.onRequest = (text, link) => text.includes('run_id') && link.replies.hold();
    const looking = client.getLock(fixture.name).isLocked();
    // So many of the probe's scripts have keys, and reach the shard.
    await until(async () => (await scriptsRun()) >= before + 25);
    proxy.onRequest = undefined;
    shards.push(servers[1]);
    shared.cut();
    await new Promise((resolve) => redis.once('ready', resolve));
    proxy.restore();
    await looking;
    const rival = fixture.client({ redis: front.url });
    expect(await grantedTwice(client, rival, fixture.name)).to.deep.equal([]);
  });

  it('does not get to put the password into an error', async () => {
    // The answer to a request that did not wait for AUTH's would arrive together with it.
    const slowToLogIn = (words) => sleep(words[0] === 'auth' ? 50 : 0, unknown(words));
    const redis = { url: await through(servers, slowToLogIn), password: 'hunter2' };
    await fixture.client({ redis: redis.url }).getLock(fixture.name).isLocked();
    const client = fixture.client({ redis });
    const events = [];
    client.on('error', (error) => events.push(error));
    const error = await failsWith('REDIS_REFUSED', client.getLock(fixture.name).tryLock());
    expect(inspect([error, events], { depth: 9 }))
      .to.include('unknown command')
      .and.not.include('hunter2');
  });
});
