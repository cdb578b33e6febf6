import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { RedisServer, startWithTls, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { waitsFor } from '../topology/support.mjs';
import { connected, expectHandOver } from './support.mjs';

const RIGHTS = ['on', '~*', '&*', '+@all'];

describe('the options of a node-redis client', () => {
  const fixture = useRedis();
  let tls, local, path;

  before(async () => {
    tls = await startWithTls('IP:127.0.0.1');
    local = await RedisServer.start(({ directory }) => [
      '--unixsocket',
      (path = join(directory, 'redis.sock')),
    ]);
  });
  after(() => Promise.all([tls?.stop(), local?.stop()]));

  for (const library of Object.values(CLIENTS).filter((each) => each.isNodeRedis)) {
    describe(library.name, () => {
      const open = async (options, address) =>
        (await connected(fixture, library, options, address)).redis;
      const isIn = async (db) => (await fixture.connect({ db }).exists(fixture.name)) === 1;

      async function addUser(password, ...rules) {
        const username = `user-${fixture.name}`;
        await fixture.redis.acl(
          'SETUSER',
          username,
          ...RIGHTS,
          'resetpass',
          `>${password}`,
          ...rules,
        );
        return username;
      }

      async function openWith(options) {
        const redis = library.load().createClient({ RESP: library.RESP, ...options });
        fixture.defer(() => redis.destroy());
        return redis.on('error', () => undefined).connect();
      }

      it('do not change replies, or hold commands back', async () => {
        const { BLOB_STRING, SIMPLE_STRING, NUMBER, MAP } = library.load().RESP_TYPES;
        const typeMapping = {
          [BLOB_STRING]: Buffer,
          [SIMPLE_STRING]: Buffer,
          [NUMBER]: String,
          [MAP]: Map,
        };
        const given = await open({
          commandOptions: { typeMapping, timeout: 1, asap: true },
          disableOfflineQueue: true,
          ...(library.speaksResp3 && { clientSideCache: {}, maintNotifications: 'auto' }),
        });
        const redis = given.withAbortSignal(AbortSignal.abort());
        await expectHandOver(fixture, { redis });
        const client = fixture.client({ redis });
        expect((await client.getFencedLock(fixture.name).lock()).token).to.be.a('number');
        expect(await namesOf(client.list(`${fixture.name}*`))).to.eql([fixture.name]);
      });

      it('give the db and the user of its URL', async () => {
        const username = await addUser('secret', '-client');
        const url = `${fixture.deployment.servers[0].url.replace('//', `//${username}:secret@`)}/4`;
        const redis = await openWith({ url });
        await expectHandOver(fixture, { redis });
        await fixture.client({ redis }).getLock(fixture.name).lock();
        expect([await isIn(4), await isIn(0)]).to.eql([true, false]);
      });

      it('give the db that is selected at the first call, which then stays', async () => {
        const redis = await open({ db: 2 });
        const lock = fixture.client({ redis }).getLock(fixture.name);
        await redis.select(3);
        const hold = await lock.lock();
        expect([await isIn(3), await isIn(2)]).to.eql([true, false]);
        await redis.select(5);
        await hold.release();
        expect(await isIn(3)).to.equal(false);
      });

      it('give a key prefix where node-redis has one, and are refused where it has not', async () => {
        const redis = await open({ keyPrefix: 'app:' });
        if (!library.hasKeyPrefix)
          return failsWith('INVALID_ARGUMENT', () => fixture.client({ redis }));
        await fixture.client({ redis }).getLock(fixture.name).lock();
        expect(await redis.exists(fixture.name)).to.equal(1);
        expect(await isIn(0)).to.equal(!library.hasKeyPrefix);
      });

      it('lead over TLS, and to a socket path', async () => {
        const url = `rediss://127.0.0.1:${tls.ports[0]}`;
        const ways = [
          [tls.servers[0], { url, socket: { ca: readFileSync(tls.certificate) } }],
          [local, { socket: { path } }],
        ];
        for (const [server, options] of ways) {
          const client = fixture.client({ redis: await openWith(options) });
          await client.getLock(fixture.name).lock();
          expect(await server.call('exists', fixture.name)).to.equal(1);
        }
      });

      it('are followed when they say not to reconnect', async () => {
        const { address, proxy } = await fixture.deployment.throughProxy();
        fixture.defer(() => proxy.stop());
        const redis = await open({ forNodes: { socket: { reconnectStrategy: false } } }, address);
        const lock = fixture.client({ redis }).getLock(fixture.name);
        await lock.isLocked();
        proxy.cut();
        await until(() => !redis.isOpen);
        const error = await failsWith('REDIS_UNAVAILABLE', lock.lock());
        expect(error.message).to.include('has stopped reconnecting');
      });

      it('log in through a streaming provider, and leave it no subscriber', async () => {
        const credentials = { username: await addUser('secret'), password: 'secret' };
        const subscribers = new Set();
        let gate;
        const credentialsProvider = {
          type: 'streaming-credentials-provider',
          onReAuthenticationError: expect.fail,
          async subscribe(listener) {
            subscribers.add(listener);
            await gate;
            return [credentials, { dispose: () => subscribers.delete(listener) }];
          },
        };
        const redis = await open({ credentialsProvider });
        const client = fixture.client({ redis });
        await client.getLock(fixture.name).lock();
        await client.close();
        expect(subscribers.size, 'after a login').to.equal(1);

        const refusedCall = (code, options) => {
          const refused = fixture.client({ redis, ...options });
          const call = refused.getLock(fixture.name).isLocked();
          return failsWith(code, call).then(() => refused.close());
        };
        credentials.password = 'wrong';
        await refusedCall('REDIS_REFUSED');
        await until(() => subscribers.size === 1);

        let answer;
        gate = new Promise((resolve) => (answer = resolve));
        await refusedCall('REDIS_UNAVAILABLE', { responseTimeout: 200 });
        answer();
        await until(() => subscribers.size === 1);
      });

      it("give way to Leasehold's credentials, with no need to connect", async () => {
        let password = 'hunter2-first';
        const username = await addUser(password);
        const redis = fixture.bring(
          { username, password: 'stale', lazyConnect: true },
          undefined,
          library,
        );
        const newClient = () => fixture.client({ redis, credentials: () => ({ password }) });
        const hold = await newClient().getLock(fixture.name).lock(600_000);
        const { granted } = await waitsFor(fixture, newClient());
        await addUser((password = 'hunter2-second'));
        expect(await fixture.redis.client('KILL', 'USER', username)).to.be.at.least(3);
        await hold.release();
        await granted;
        password = 'hunter2-wrong';
        const error = await failsWith('REDIS_REFUSED', newClient().getLock(fixture.name).lock());
        expect(inspect(error, { depth: 9 }))
          .to.include('WRONGPASS')
          .and.not.include('hunter2');
        expect(redis.isOpen).to.equal(false);
      });
    });
  }

  it('let the process exit once it is closed, with a Leasehold client left open', async () => {
    const child = fixture.fork(new URL('../children/node-redis-user.mjs', import.meta.url));
    expect(await once(child, 'exit')).to.eql([0, null]);
  });
});
