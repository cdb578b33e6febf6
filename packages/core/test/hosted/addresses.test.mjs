import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { inspect } from 'node:util';
import { createClient } from '@leasehold/core';
import { listen, RedisServer, startWithTls } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { DRIVERS, PRIMITIVES, waitsFor } from '../topology/support.mjs';

const shown = (error) => inspect(error, { depth: 9, showHidden: true });

describe('the forms of the redis option', () => {
  const fixture = useRedis();
  let server, socket;
  before(async () => {
    server = await RedisServer.start(({ directory }) => {
      socket = join(directory, 'redis.sock');
      return ['--unixsocket', socket];
    });
    await server.call('acl', 'setuser', 'ann', 'on', '>hunter2', '~*', '&*', '+@all');
  });
  after(() => server?.stop());

  const forms = [
    (at) => ` redis://ann:hunter2@${at}\n`,
    (at) => `REDIS://${at}`,
    (at) => `Valkey://${at}/`,
    (at) => `redis://${at}?ssl=false`,
    (at) => `redis://${at}?TLS=False`,
    (at) => at,
    (at) => ` ann:hunter2@${at} `,
    () => socket,
    () => `unix://${socket}?username=ann&password=hunter2`,
    (at) => ({ url: `redis://ann@${at}`, password: 'hunter2', tls: undefined }),
  ];
  for (const form of forms) {
    it(`reach the server: ${String(form).replace(/^.*?=> /, '')}`, async () => {
      const redis = form(`${server.host}:${server.port}`);
      await fixture.client({ redis }).getLock(fixture.name).lock();
      expect(await server.call('exists', fixture.name)).to.equal(1);
      const isAnn = JSON.stringify(redis).includes('ann');
      expect((await server.call('client', 'list')).includes('user=ann')).to.equal(isAnn);
    });
  }

  it('take settings in any case, and with stray spaces', async () => {
    const client = fixture.client({ pubsub: ' Classic', reentry: 'EXPLICIT ' });
    const lock = client.getLock(fixture.name);
    expect(await lock.withLock(() => lock.tryLock())).to.equal(false);
  });

  const unreadable = [
    'hunter2',
    'redis://ann:hunter2@',
    'redis://ann:hunter2@127.0.0.1:port',
    'redis://ann:hun#ter2@127.0.0.1:1',
    'redis://ann:hunter2%@127.0.0.1:1',
    'redis://ann:hunter2@127.0.0.1:1/first',
    'redis://127.0.0.1:1?db=hunter2',
    '"redis://ann:hunter2@127.0.0.1:1"',
    '/redis://ann:hunter2@127.0.0.1:1',
    'redis:/ann:hunter2@127.0.0.1:1',
    'http://ann:hunter2@127.0.0.1:1',
    '127.0.0.1:1,password=hunter2,ssl=True',
    '',
  ];
  it('are refused, with no password in the error, if they cannot be read', async () => {
    const url = 'redis://ann:hunter2@127.0.0.1:1';
    const options = [
      ...unreadable.flatMap((text) => [{ redis: text }, { redis: { url: text } }]),
      url,
      { redis: { url: undefined } },
      { redis: { host: url } },
      { redis: url, pubsub: url },
      { redis: url, credentials: 'hunter2' },
    ];
    for (const each of options) {
      const error = await failsWith('INVALID_ARGUMENT', () => createClient(each));
      expect(shown(error), inspect(each)).to.not.match(/hun.?ter2/);
    }
  });
});

describe('TLS', () => {
  const fixture = useRedis();
  let single, cluster;
  before(async () => {
    [single, cluster] = await Promise.all(
      [1, 2].map((count) => startWithTls('DNS:localhost', count)),
    );
  });
  after(() => Promise.all([single?.stop(), cluster?.stop()]));
  const trusting = ({ certificate }) => ({ ca: readFileSync(certificate) });

  for (const form of [
    'REDISS://@',
    'valkeys://@',
    'redis://@?ssl=true',
    '@?TLS=True',
    'rediss://@?ssl=false',
  ]) {
    it(`is used, and asks for the host by name, with ${form}`, async () => {
      let askedFor;
      const SNICallback = (name, done) => done(new Error((askedFor = name)));
      const listener = createServer({ SNICallback });
      const redis = form.replace('@', `localhost:${await listen(listener)}`);
      fixture.defer(() => listener.close());
      const lock = fixture.client({ redis, responseTimeout: 1_000 }).getLock(fixture.name);
      await failsWith('REDIS_UNAVAILABLE', lock.tryLock());
      expect(askedFor).to.equal('localhost');
    });
  }

  it('trusts the authority that is given beside a URL', async () => {
    const redis = { url: `rediss://localhost:${single.ports[0]}`, tls: trusting(single) };
    await fixture.client({ redis }).getLock(fixture.name).lock();
    expect(await single.servers[0].call('exists', fixture.name)).to.equal(1);
  });

  it('reaches every node of a cluster whose certificate names only the host', async () => {
    const redis = { url: `rediss://localhost:${cluster.ports[0]}`, tls: trusting(cluster) };
    const [client, rival] = [fixture.client({ redis }), fixture.client({ redis })];
    const names = Array.from({ length: 20 }, (_, index) => fixture.name + index);
    const holds = await Promise.all(names.map((name) => client.getLock(name).lock(600_000)));
    for (const server of cluster.servers) expect(await server.call('dbsize')).to.be.above(0);
    const waiting = names.map((name) => rival.getLock(name).withLock(() => name));
    expect(await rival.getLock(names[0]).tryLock(100)).to.equal(false);
    await Promise.all(holds.map((hold) => hold.release()));
    expect(await Promise.all(waiting)).to.deep.equal(names);
  });
});

describe("a cluster node's address", () => {
  const fixture = useRedis('cluster');
  const node = () => ({ topology: 'single', ...fixture.deployment.address.nodes[0] });
  const sources = {
    'as a URL': () => fixture.deployment.servers[0].url,
    ...Object.fromEntries(
      Object.entries(DRIVERS).map(([version, ioredis]) => [
        `in a plain client of ${version}`,
        () => ioredis.connect(fixture, {}, node()),
      ]),
    ),
  };

  for (const [how, redis] of Object.entries(sources)) {
    it(`finds the cluster, ${how}`, async () => {
      const client = fixture.client({ redis: redis() });
      const tours = Object.entries(PRIMITIVES).flatMap(([kind, use]) =>
        ['', '{tag}', 'a}b'].map((odd) => use(client, `tour-${fixture.name}${kind}${odd}`)),
      );
      await Promise.all(tours);

      const names = [...'abcdef'].map((letter) => fixture.name + letter);
      const holder = fixture.client();
      const holds = await Promise.all(names.map((name) => holder.getLock(name).lock(600_000)));
      expect(await namesOf(client.list(`${fixture.name}*`))).to.deep.equal(names);
      const { granted } = await waitsFor(fixture, client, names[0]);
      await holds[0].release();
      await granted;
    });
  }

  it('finds it when a slot first leaves the node, and keeps the hold', async () => {
    const { deployment, name } = fixture;
    const key = `{tag}${name}`;
    const { url } = await deployment.primaryOf(key);
    const client = fixture.client({ redis: url, keyPrefix: '{tag}' });
    const hold = await client.getLock(name).lock();
    const { granted } = await waitsFor(fixture, fixture.client({ redis: url, keyPrefix: '{tag}' }));
    await deployment.moveSlot(key);
    await hold.extend(60_000);
    await hold.release();
    await granted;
  });

  const inDb2 = {
    'a URL': () => `${fixture.deployment.servers[0].url}/2`,
    'a cluster client': () => fixture.connect({ db: 2 }),
  };
  for (const [what, redis] of Object.entries(inDb2))
    it(`takes no lock in db 0 for ${what} that names another`, async () => {
      const client = fixture.client({ redis: redis() });
      for (const letter of 'abc') {
        await failsWith('REDIS_REFUSED', client.getLock(fixture.name + letter).tryLock());
      }
      expect(await fixture.keys()).to.deep.equal([]);
    });
});
