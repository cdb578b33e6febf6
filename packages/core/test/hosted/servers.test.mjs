import { createHash } from 'node:crypto';
import { FaultyProxy, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { blockFor, failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { DRIVERS, PRIMITIVES } from '../topology/support.mjs';

describe('one server', () => {
  const fixture = useRedis();

  async function asUser(...rules) {
    const username = fixture.name;
    await fixture.redis.acl('SETUSER', username, 'on', '>secret', '&*', '+@all', ...rules);
    return { username, password: 'secret' };
  }

  for (const rules of [['~*'], ['~*', '-info'], ['~test-*', '-@dangerous']]) {
    it(`shares calls among names from the first tick, for a user with ${rules.join(' ')}`, async () => {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      let traffic = '';
      proxy.onRequest = (text) => (traffic += text);
      const redis = { host: address.host, port: address.port, enableReadyCheck: false };
      const client = fixture.client({
        redis: { ...redis, ...(await asUser(...rules)) },
        responseTimeout: 20_000,
      });
      const names = Array.from({ length: 64 }, (_, index) => fixture.name + index);
      await Promise.all(names.map((name) => client.getLock(name).lock()));
      expect(await fixture.keys()).to.have.members(names);
      expect(new Set(traffic.match(/acquire \d+ \d+ \d+(?=\r)/g))).to.deep.equal(
        new Set(['acquire 1 2 64']),
      );
    });
  }

  it('whose scripts have no INFO, as on Redis Cloud, is not proven, but excludes and wakes', async () => {
    const server = await RedisServer.start(['--rename-command', 'info', 'hidden']);
    const proxy = await FaultyProxy.start(server);
    fixture.defer(() => Promise.all([proxy.stop(), server.stop()]));
    let traffic = '';
    proxy.onRequest = (text) => (traffic += text);
    const redis = { url: proxy.url, enableReadyCheck: false };
    const [client, rival] = [1, 2].map(() => fixture.client({ redis, responseTimeout: 20_000 }));
    const [hold] = await Promise.all([...'abc'].map((name) => client.getLock(name).lock(600_000)));
    expect(new Set(traffic.match(/acquire \d+ \d+ \d+(?=\r)/g))).to.eql(new Set(['acquire 1 2 1']));
    const waiting = rival.getLock('a').withLock(() => hold.isValid);
    await until(async () => (await server.call('pubsub', 'channels', '*{a}*')).length > 0);
    await hold.release();
    expect(await waiting).to.equal(false);
  });

  it('runs a tick that Redis granted on time, though the loop was then blocked', async () => {
    const lock = fixture.client().getLock(fixture.name);
    await lock.isLocked();
    const attempt = lock.tryLock({ minHold: 1_000 });
    blockFor(1_200);
    expect(await attempt).to.equal(true);
  });

  it('that can never be connected to fails its calls', async () => {
    const { host, port } = fixture.deployment.address;
    const client = fixture.client({
      redis: { host, port, tls: { key: 'no key' } },
      responseTimeout: 1_000,
    });
    for (const wait of [0, 1])
      await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).tryLock(wait));
  });

  it('is proven for an ioredis 6 client that wants RESP3 shapes', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    let traffic = '';
    proxy.onRequest = (text) => (traffic += text);
    const redis = DRIVERS['ioredis 6'].connect(fixture, { replyMapping: 'resp3' }, address);
    const client = fixture.client({ redis, responseTimeout: 20_000 });
    await Promise.all([...'abc'].map((letter) => client.getLock(fixture.name + letter).lock()));
    expect(traffic).to.include('acquire 1 2 3');
  });

  it('is not taken for a proxy while it wants a password that was not given', async () => {
    const server = await RedisServer.start(['--requirepass', 'secret']);
    fixture.defer(() => server.stop());
    const client = fixture.client({ redis: server.url });
    const error = await failsWith('REDIS_REFUSED', client.getLock(fixture.name).tryLock());
    expect(error.message).to.include('NOAUTH');
    const admin = { topology: 'single', host: server.host, port: server.port };
    await fixture.connect({ password: 'secret' }, admin).config('SET', 'requirepass', '');
    await fixture.untilReachable(client);
    expect(await namesOf(client.list())).to.deep.equal([]);
  });

  it('serves a client that it has no second connection for', async () => {
    const redis = fixture.connect();
    await redis.ping();
    await fixture.redis.config('SET', 'maxclients', '1');
    fixture.defer(() => fixture.redis.config('SET', 'maxclients', '10000'));
    const client = fixture.client({ redis });
    const locks = [...'abc'].map((letter) => client.getLock(fixture.name + letter).tryLock());
    expect(await Promise.all(locks)).to.deep.equal([true, true, true]);
    expect(await namesOf(client.list(`${fixture.name}*`))).to.have.length(3);
  });

  it('sees no script touch a key that it has not declared, unless it is flagged for Dragonfly', async () => {
    await fixture.redis.script('FLUSH');
    const monitor = await fixture.redis.monitor();
    fixture.defer(() => monitor.disconnect());
    const flagged = new Set();
    const touched = { declared: new Set(), underFlag: new Set(), undeclared: new Set() };
    let script;
    let isOver = false;
    monitor.on('monitor', (_, [command, ...args], source) => {
      if (source === 'lua') {
        if (/^(time|info|publish)$/.test(command)) return;
        const how = script.keys.includes(args[0])
          ? 'declared'
          : script.isFlagged
            ? 'underFlag'
            : 'undeclared';
        touched[how].add(args[0]);
      } else if (command.startsWith('eval')) {
        const text = args[0].replaceAll('\\n', '\n');
        const sha = command === 'eval' ? createHash('sha1').update(text).digest('hex') : text;
        if (text.startsWith('--!df flags=allow-undeclared-keys\n')) flagged.add(sha);
        script = { isFlagged: flagged.has(sha), keys: args.slice(2, 2 + Number(args[1])) };
      }
      isOver ||= command === 'echo';
    });

    const client = fixture.client();
    for (const [kind, use] of Object.entries(PRIMITIVES)) await use(client, fixture.name + kind);
    await client.getReadWriteLock(fixture.name).readLock().lock();
    await client.inspect(fixture.name);
    await fixture.redis.echo('over');
    await until(() => isOver);
    expect([...touched.undeclared]).to.deep.equal([]);
    expect(touched.declared.size).to.be.above(20);
    expect([...touched.underFlag].join()).to.include('rwlock_timeout');
  });
});

describe('with replicas, on ioredis 6', () => {
  const fixture = useRedis('sentinel');

  it('asks for no maintenance notices on the links that wait for them', async () => {
    const { host, port } = await fixture.deployment.primaryOf();
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const traffic = new Map();
    proxy.onRequest = (text, link) => traffic.set(link, (traffic.get(link) ?? '') + text);
    const direct = { topology: 'single', ...address.natMap[`${host}:${port}`] };
    const redis = DRIVERS['ioredis 6'].connect(fixture, {}, direct);
    const client = fixture.client({ redis, replicas: { count: 1, timeout: 2_500 } });
    await client.getLock(fixture.name).lock({ wait: 20_000 });
    const asking = [...traffic.values()].filter((text) => /maint_notifications/i.test(text));
    expect(asking, "the user's own connection").to.have.length(1);
    expect(asking[0]).to.not.match(/\r\nwait\r\n/i);
  });
});
