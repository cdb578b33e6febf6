import { readdirSync, readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { startWithTls, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { DRIVERS, hasShardedChannels, PRIMITIVES, waitsFor } from './support.mjs';

const manual = readFileSync(new URL('../../../../docs/production.md', import.meta.url), 'utf8');
const RULES = /ACL SETUSER locks ([^`]+)/.exec(manual)[1].trim().split(/\s+/);
const USER = { username: 'locks', password: 'secret' };

function rulesFor(purpose) {
  const row = new RegExp(`^\\| ${purpose} +\\| \`(.*)\``, 'm').exec(manual);
  return row[1].replaceAll('\\', '').split(' ');
}

async function expectWakeUp(fixture, newClient) {
  const hold = await newClient().getLock(fixture.name).lock({ wait: 20_000 });
  const waiter = await waitsFor(fixture, newClient());
  await hold.release();
  await waiter.granted;
}

describe('the published ACL', () => {
  it('has the commands that scripts use, and no others but those of the connection', () => {
    const folder = new URL('../../src/', import.meta.url);
    const lua = readdirSync(folder, { recursive: true })
      .filter((file) => file.endsWith('.lua'))
      .map((file) => readFileSync(new URL(file, folder), 'utf8'));
    const used = Array.from(
      lua.join().matchAll(/(?:call|try)[(,] ?'(\w+)'/g),
      ([, command]) => command,
    );
    const connection = [
      'eval',
      'evalsha',
      'info',
      'wait',
      'ping',
      'publish',
      'subscribe',
      'unsubscribe',
    ];
    const granted = RULES.filter((rule) => rule.startsWith('+')).map((rule) => /\w+/.exec(rule)[0]);
    // The rules for sharded pub/sub are listed apart.
    expect([...granted, 'spublish']).to.have.members([...new Set([...used, ...connection])]);
  });

  for (const topology of ['sentinel', 'cluster']) {
    describe(`on ${topology}`, () => {
      const fixture = useRedis(topology);

      for (const [version, ioredis] of Object.entries(DRIVERS)) {
        it(`serves every primitive, with ${version}`, async () => {
          const { servers } = fixture.deployment;
          const isCluster = topology === 'cluster';
          const extras = isCluster ? ['A cluster'] : ['A db other than 0'];
          if (isCluster && (await hasShardedChannels(servers[0]))) extras.push('Sharded pub/sub');
          for (const server of servers) {
            await server.call('acl', 'log', 'reset');
            await server.call('acl', 'setuser', 'locks', ...RULES, ...extras.flatMap(rulesFor));
          }
          const newClient = () =>
            fixture.client({
              redis: ioredis.connect(fixture, { ...USER, db: isCluster ? 0 : 3 }),
              keyPrefix: 'app:',
              replicas: isCluster ? undefined : { count: 1, timeout: 2_500 },
            });
          await expectWakeUp(fixture, newClient);
          const client = newClient();
          for (const [kind, use] of Object.entries(PRIMITIVES)) {
            for (const odd of ['', '{tag}', 'a}b']) await use(client, fixture.name + kind + odd);
          }

          // A script's PUBLISH fails quietly. ioredis can do without what it tries on connecting.
          for (const server of servers) {
            const denied = (await server.call('acl', 'log', 100)).map((entry) => entry[7]);
            expect(denied.filter((what) => !/^(auth|client|readonly)\b/i.test(what))).to.eql([]);
          }
        });

        it(`refuses a wrong password without showing it, with ${version}`, async () => {
          const redis = ioredis.connect(fixture, { ...USER, password: 'hunter2' });
          const lock = fixture.client({ redis }).getLock(fixture.name);
          const error = await failsWith('REDIS_REFUSED', lock.tryLock());
          expect(inspect(error, { depth: 9 }))
            .to.include('WRONGPASS')
            .and.not.include('hunter2');
        });
      }
    });
  }
});

describe('a db other than 0', () => {
  const fixture = useRedis();
  const url = (db) => `${fixture.deployment.servers[0].url}/${db}`;

  it('has the lock, and wakes its waiters', async () => {
    await expectWakeUp(fixture, () => fixture.client({ redis: url(5) }));
    await fixture
      .client({ redis: url(5) })
      .getLock(fixture.name)
      .lock();
    expect(await fixture.connect({ db: 5 }).exists(fixture.name)).to.equal(1);
    expect(await fixture.keys()).to.eql([]);
  });

  it('is an error if the server lacks it, and never db 0', async () => {
    const given = Object.values(DRIVERS).map((ioredis) => ioredis.connect(fixture, { db: 99 }));
    await until(() => given.every(({ status }) => status === 'ready'));
    for (const redis of [url(99), ...given]) {
      const lock = fixture.client({ redis }).getLock(fixture.name);
      for (const wait of [0, 1_000]) {
        const error = await failsWith('REDIS_REFUSED', lock.tryLock(wait));
        expect(error.message).to.include('db number');
      }
    }
    expect(await fixture.keys()).to.eql([]);
  });

  for (const [version, ioredis] of Object.entries(DRIVERS)) {
    describe(`when SELECT is refused on reconnecting, with ${version}`, () => {
      let redis, proxy, client, lock;
      const allow = (...rules) => fixture.redis.acl('SETUSER', USER.username, ...rules);

      async function reconnectIntoDb0() {
        await allow('-select');
        const ready = new Promise((resolve) => redis.once('ready', resolve));
        proxy.cut();
        await ready;
      }

      beforeEach(async () => {
        await allow('on', `>${USER.password}`, '~*', '&*', '+@all');
        const through = await fixture.deployment.throughProxy();
        proxy = through.proxy;
        fixture.defer(() => proxy.stop());
        redis = ioredis.connect(fixture, { ...USER, db: 5 }, through.address);
        client = fixture.client({ redis });
        lock = client.getLock(fixture.name);
        await lock.isLocked();
        await fixture
          .client({ redis: url(5) })
          .getLock(fixture.name)
          .lock();
      });

      it('does not grant a held lock to a later call', async () => {
        await reconnectIntoDb0();
        await failsWith('REDIS_REFUSED', lock.tryLock());
        expect(await fixture.keys()).to.eql([]);
      });

      it('does not grant a held lock to a call that ioredis resends', async () => {
        proxy.silence();
        const sent = new Promise((resolve) => (proxy.onRequest = resolve));
        const refused = failsWith('REDIS_REFUSED', lock.tryLock());
        await Promise.all([sent, allow('-select')]);
        proxy.cut();
        proxy.restore();
        await refused;
        expect(await fixture.keys()).to.eql([]);
      });

      it('goes on in its own db once it may, though the connection is in db 0', async () => {
        await reconnectIntoDb0();
        await allow('+select');
        expect(await lock.tryLock()).to.equal(false);
        expect(await namesOf(client.list(`${fixture.name}*`))).to.eql([fixture.name]);
      });
    });
  }
});

describe('TLS with a password', () => {
  const fixture = useRedis();
  let server, redis;

  before(async () => {
    const { servers, ports, certificate } = await startWithTls('IP:127.0.0.1');
    [server] = servers;
    redis = { host: server.host, port: ports[0], ...USER, tls: { ca: readFileSync(certificate) } };
    await server.call('acl', 'setuser', 'locks', ...RULES);
  });
  after(() => server?.stop());

  it('carries commands and wake-ups', async () => {
    const newLock = () => fixture.client({ redis, keyPrefix: 'app:' }).getLock(fixture.name);
    const hold = await newLock().lock(600_000);
    const waiting = newLock().tryLock({ signal: AbortSignal.timeout(20_000), wait: 600_000 });
    await until(async () => (await server.call('pubsub', 'channels')).length > 0);
    await hold.release();
    expect(await waiting).to.equal(true);
  });

  it('does not trust an unknown certificate', async () => {
    const url = `rediss://locks:secret@${redis.host}:${redis.port}`;
    const lock = fixture.client({ redis: url, responseTimeout: 1_500 }).getLock(fixture.name);
    const error = await failsWith('REDIS_UNAVAILABLE', lock.tryLock());
    expect(error.message).to.match(/self.signed certificate/);
  });
});
