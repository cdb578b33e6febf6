import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { createClient } from '@leasehold/core';
import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Cluster, Redis } from 'ioredis';
import { locationOfSettings } from '../../dist/redis/drivers/location/of-settings.js';
import { VERSION } from '../../dist/util/copies.js';
import { CLIENTS } from '../support/clients.mjs';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { connected, expectHandOver } from './support.mjs';

const NODE_REDIS = [CLIENTS['node-redis5-resp2'], CLIENTS['node-redis6']];
const IOREDIS = [CLIENTS.ioredis5, CLIENTS.ioredis6, CLIENTS.iovalkey];

async function expectRefusal(options, pattern) {
  const error = await failsWith('INVALID_ARGUMENT', () => createClient(options));
  expect(error.message, inspect(options, { depth: 1 })).to.match(pattern);
  expect(inspect(error)).not.to.include('hunter2');
}

describe('a setting that is given as text', () => {
  const fixture = useRedis();
  const url = () => fixture.deployment.servers[0].url;

  it("is read as its option's type", () => {
    const query =
      'ConnectTimeout=+5000&noDelay=No&family=IPv4&maxRetriesPerRequest=null&ssl=off&socketTimeout=0&commandTimeout=0';
    expect(locationOfSettings(`redis://:p@[::1]:7000?${query}&username=ann&DB=02`)).to.deep.equal({
      server: { kind: 'address', host: '::1', port: 7000 },
      db: 2,
      keyPrefix: '',
      access: { username: 'ann', password: 'p', tls: undefined },
      family: 4,
      addressMap: undefined,
      tuning: { connectTimeout: 5000, noDelay: false, maxRetriesPerRequest: null },
    });
    const sentinels = [{ host: ' s1 ', port: '26380' }, { host: 's2' }];
    expect(locationOfSettings({ name: 'main ', sentinels }).server).to.deep.include({
      name: 'main',
      nodes: [
        { host: 's1', port: 26380 },
        { host: 's2', port: 26379 },
      ],
    });
  });

  for (const [name, text] of [
    ['connectTimeout', '5000'],
    ['monitor', 'false'],
    ['socketTimeout', ' 5000'],
    ['commandTimeout', '5000'],
    ['commandTimeout', '0'],
    ['keepAlive', '1000'],
    ['stringNumbers', 'FALSE'],
    ['enableOfflineQueue', '0'],
    ['enableAutoPipelining', 'yes'],
    ['lazyConnect', 'true'],
    ['tls', 'false'],
  ]) {
    it(`works as ${name}=${text}, in a query and in an object`, async () => {
      await expectHandOver(fixture, { redis: `${url()}/1?${name}=${encodeURIComponent(text)}` });
      await expectHandOver(fixture, { redis: { url: `${url()}/2`, [name]: text } });
    });
  }

  it("works for the client's own times", async () => {
    const times = { watchdogTimeout: ' 90000', responseTimeout: '5000', maxStall: '0' };
    await fixture.client(times).getLock(fixture.name).lock();
    expect(await fixture.redis.pttl(fixture.name)).to.be.within(30_001, 90_000);
  });

  it('is refused by name if it cannot be read, and its value is not shown', async () => {
    for (const [query, pattern] of [
      ['database=2', /"database".*goes in db/],
      ['prefix=hunter2', /"prefix"/],
      ['password%3Dhunter2', /may be part of a password/],
      ['password=a&hunter2', /may be part of a password/],
      ['connectTimeout=hunter2', /connectTimeout must be milliseconds/],
      ['connectTimeout=', /connectTimeout must be/],
      ['connectTimeout=99999999999', /connectTimeout must be/],
      ['monitor=true', /monitor must be false/],
      ['ssl', /tls must be/],
      ['tls=hunter2', /tls must be/],
      ['retryStrategy=hunter2', /retryStrategy must be a function/],
      ['sentinels=hunter2', /sentinels must be a list/],
      ['family=5', /family must be one of/],
      ['db=1&DB=2', /db is given twice/],
      ['port=1', /query gives another port/],
      ['path=/hunter2', /both a host and a path/],
    ]) {
      await expectRefusal({ redis: `${url()}?${query}` }, pattern);
    }
    await expectRefusal({ redis: `${url()}/1?db=2` }, /query gives another db/);
    for (const [redis, pattern] of [
      [{ name: 'main', sentinels: undefined }, /name names a primary, but neither sentinels/],
      [{ port: NaN }, /port must be/],
      [{ port: 70_000 }, /port must be/],
      [{ host: '' }, /host must be/],
      [{ host: null }, /host must be/],
      [{ host: 'localhost:6380' }, /host must be/],
      [{ family: Object.create(null) }, /family must be/],
      [{ db: 1.5 }, /db must be/],
      [{ password: { hunter2: true } }, /password must be/],
      [{ sentinels: [], name: 'main' }, /sentinels must be/],
      [{ sentinels: [{ port: 'hunter2' }], name: 'main' }, /sentinels\[\]\.port must be/],
      [{ sentinels: [{ port: 1 }] }, /name must be the primary's name/],
    ]) {
      await expectRefusal({ redis }, pattern);
    }
  });

  it('is refused where a lone surrogate would give two names one key', async () => {
    const [cut, client] = ['🔒'.slice(0, 1), fixture.client()];
    await expectRefusal({ keyPrefix: cut }, /keyPrefix has a lone surrogate/);
    await expectRefusal({ redis: { keyPrefix: cut } }, /keyPrefix must be/);
    await expectRefusal({ redis: fixture.connect({ keyPrefix: cut }) }, /keyPrefix must be/);
    for (const factory of Object.getOwnPropertyNames(Object.getPrototypeOf(client))) {
      if (!/^get(?!Multi|Red)/.test(factory)) continue;
      const error = await failsWith('INVALID_ARGUMENT', () => client[factory](`a${cut}`));
      expect(error.message, factory).to.include('lone surrogate');
    }
    await failsWith('INVALID_ARGUMENT', client.inspect(cut));
    expect(await client.getLock(`${fixture.name}\ufffd🔒`).tryLock()).to.equal(true);
  });
});

describe("a user's client", () => {
  const fixture = useRedis();
  const url = () => fixture.deployment.servers[0].url;
  const isIn = async (db, key = fixture.name) => (await fixture.connect({ db }).exists(key)) === 1;

  it('is refused if ioredis has ignored its db or prefix, or cannot use a setting', async () => {
    const lazyConnect = true;
    for (const [redis, pattern] of [
      [new Redis(`${url()}?database=2`, { lazyConnect }), /"database" where its library ignores/],
      [new Redis(`${url()}?keyprefix=a`, { lazyConnect }), /"keyprefix"/],
      [new Redis(`${url()}?connectTimeout=5000`, { lazyConnect }), /connectTimeout is text/],
      [new Redis(`${url()}?monitor=false`, { lazyConnect }), /monitor is set/],
      [new Cluster([`${url()}/1`], { lazyConnect }), /"db"/],
      [new Cluster([url()], { lazyConnect, db: 1 }), /"db"/],
      [new Cluster([`${url()}?keyPrefix=a`], { lazyConnect }), /"keyPrefix"/],
    ]) {
      await expectRefusal({ redis }, pattern);
    }
  });

  for (const library of NODE_REDIS) {
    const make = (options) => library.load().createClient(options);

    it(`is refused if ${library.name} has ignored the db or prefix in its URL`, async () => {
      await expectRefusal({ redis: make({ url: `${url()}?db=2` }) }, /"db"/);
      await expectRefusal({ redis: make({ url: `${url()}?keyPrefix=a` }) }, /"keyPrefix"/);
      await expectRefusal({ redis: make({ url: url(), db: 2 }) }, /"db"/);
      const cluster = library.load().createCluster({ rootNodes: [{ url: `${url()}/1` }] });
      await expectRefusal({ redis: cluster }, /"db"/);
    });

    it(`locks on its own server, though ${library.name} shares its socket object`, async () => {
      const other = await RedisServer.start();
      fixture.defer(() => other.stop());
      const socket = { reconnectStrategy: false };
      const first = make({ url: url(), socket }).on('error', () => undefined);
      make({ url: other.url, socket });
      await first.connect();
      fixture.defer(() => first.destroy());
      await expectHandOver(fixture, { redis: first });
      await fixture.client({ redis: first }).getLock(fixture.name).lock();
      expect([await isIn(0), await other.call('dbsize')]).to.deep.equal([true, 0]);
      expect(await other.call('info', 'commandstats')).not.to.include('eval');

      const portless = make({ url: 'redis://127.0.0.1', socket });
      await expectRefusal({ redis: portless }, /Put the port in the url/);

      const early = fixture.client({ redis: first });
      socket.path = join(other.directory, 'none.sock');
      expect(await early.getLock(fixture.name).isLocked()).to.equal(true);
      await expectRefusal({ redis: first }, /both a url and a socket.path/);
    });
  }

  for (const library of IOREDIS) {
    it(`of ${library.name} has its selected db, though the first call meets a reconnect`, async () => {
      const { redis } = await connected(fixture, library);
      await redis.select(3);
      const connecting = once(redis, 'connecting');
      redis.stream.destroy();
      await connecting;
      await fixture.client({ redis }).getLock(fixture.name).lock();
      expect([await isIn(3), await isIn(0)]).to.eql([true, false]);
    });

    it(`of ${library.name} lets no select() overtake a call, with auto-pipelining`, async () => {
      const { redis } = await connected(fixture, library, { enableAutoPipelining: true });
      const lock = fixture.client({ redis }).getLock(fixture.name);
      await lock.withLock(() => undefined);
      const busy = redis.blpop(`${fixture.name}list`, 0.05);
      await new Promise(setImmediate);
      await Promise.all([busy, lock.lock(), redis.select(5)]);
      expect([await isIn(0), await isIn(5)]).to.eql([true, false]);
    });

    for (const keyPrefix of ['', 'app:']) {
      it(`of ${library.name} keeps the db of the first call, with prefix "${keyPrefix}"`, async () => {
        const { redis } = await connected(fixture, library, { db: 2, keyPrefix });
        const key = keyPrefix + fixture.name;
        const lock = fixture.client({ redis }).getLock(fixture.name);
        await redis.select(0);
        const hold = await lock.lock();
        expect([await isIn(0, key), await isIn(2, key)]).to.eql([true, false]);
        await redis.select(5);
        await hold.extend(60_000);
        await hold.release();
        expect(await isIn(0, key)).to.equal(false);
        await lock.lock();
        expect([await isIn(0, key), await isIn(5, key)]).to.eql([true, false]);
      });
    }
  }
});

for (const topology of ['single', 'sentinel', 'cluster']) {
  describe(`a password that the user changes on their client, on ${topology}`, () => {
    const fixture = useRedis(topology);

    for (const library of IOREDIS) {
      it(`is used by the connections beside a prefixed client of ${library.name}`, async () => {
        const username = fixture.name;
        const onEach = (...words) =>
          Promise.all(fixture.deployment.servers.map((it) => it.call(...words)));
        await onEach('acl', 'setuser', username, 'on', '>old', '~*', '&*', '+@all');
        const login = { username, password: 'old', keyPrefix: 'app:' };
        const { redis } = await connected(fixture, library, login);
        const client = fixture.client({ redis, responseTimeout: 10_000 });
        const hold = await client.getLock(fixture.name).lock();

        await onEach('acl', 'setuser', username, '>new', '<old');
        (redis.options.redisOptions ?? redis.options).password = 'new';
        await onEach('client', 'kill', 'user', username);
        await until(() =>
          hold.extend(60_000).then(
            () => true,
            () => false,
          ),
        );
        await hold.release();
        expect(await client.getLock(fixture.name).tryLock(5_000)).to.equal(true);
      });
    }
  });
}

describe('a cluster client whose startup nodes have a password each', () => {
  const fixture = useRedis('cluster');

  it('logs in to each with its own', async () => {
    const nodes = fixture.deployment.address.nodes.map((node) => ({
      ...node,
      password: `p${node.port}`,
    }));
    for (const server of fixture.deployment.servers) {
      await server.call('acl', 'setuser', 'ann', 'on', `>p${server.port}`, '~*', '&*', '+@all');
    }
    const redis = fixture.connect(
      { username: 'ann', password: 'other' },
      { topology: 'cluster', nodes },
    );
    const client = fixture.client({ redis });
    await Promise.all([...'abc'].map((tag) => client.getLock(`{${tag}}${fixture.name}`).lock()));
    expect(await fixture.onPrimaries((each) => each.dbsize())).not.to.include(0);
  });
});

describe('the version by which copies know each other', () => {
  it("is the package's", () => {
    const manifest = readFileSync(new URL('../../../../package.json', import.meta.url), 'utf8');
    expect(VERSION).to.equal(JSON.parse(manifest).version);
  });
});
