import { FaultyProxy, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from './support/clients.mjs';
import { useRedis } from './support/fixture.mjs';
import { useReplica } from './support/replica.mjs';

describe('a waiter that is refused by an old primary and subscribes on the new one', () => {
  const fixture = useRedis();

  /** A client of the old primary, where the lock is taken for far longer than a test may run. */
  async function beforeFailover(options) {
    await fixture.client().getLock(fixture.name).lock(600_000);
    const heir = await RedisServer.start();
    fixture.defer(() => heir.stop());
    const primary = { port: fixture.deployment.address.port };
    const proxy = await FaultyProxy.start(primary);
    fixture.defer(() => proxy.stop());
    const client = fixture.client({ ...options, redis: proxy.url });
    const lock = client.getLock(fixture.name);
    const attempts = [];
    proxy.onRequest = (text, link) =>
      /evalsha.*acquire(InLine)? /s.test(text) && attempts.push(link);
    await lock.tryLock();
    const [writeLink] = attempts.splice(0);
    primary.port = heir.port;
    return {
      client,
      proxy,
      lock,
      writeLink,
      /** Lets the waiter fall asleep, then drops the old primary's connections. */
      async endOldPrimary() {
        await until(() => attempts.length >= 2);
        await lock.isLocked();
        for (const link of proxy.links) if (link.targetPort !== heir.port) link.cut();
      },
      heirHasLock: async () => (await heir.call('exists', fixture.name)) === 1,
    };
  }

  it('attempts again once its connection has moved', async () => {
    const { lock, endOldPrimary, heirHasLock } = await beforeFailover();
    lock.lock().catch(() => undefined);
    await endOldPrimary();
    await until(heirHasLock);
  });

  it('does so when only its link for replicated writes was left behind', async () => {
    const replicas = { count: 1, timeout: 1_000 };
    const { client, proxy, lock, writeLink, ...failover } = await beforeFailover({ replicas });

    for (const link of proxy.links) if (link !== writeLink) link.cut();
    await fixture.untilReachable(client);
    lock.lock().catch(() => undefined);
    await failover.endOldPrimary();
    await until(failover.heirHasLock);
  });
});

describe('a client that is still connected to an old primary, when new connections reach another', () => {
  const fixture = useRedis();
  useReplica(fixture);

  const CONNECTIONS = {
    'its own connection': (proxy) => proxy.url,
    "the user's ioredis": (proxy) => fixture.bring({}, addressOf(proxy), CLIENTS.ioredis5),
    "the user's node-redis": (proxy) => fixture.bring({}, addressOf(proxy), CLIENTS['node-redis6']),
  };
  const addressOf = ({ host, port }) => ({ topology: 'single', host, port });

  for (const [connection, redisFor] of Object.entries(CONNECTIONS)) {
    it(`takes and releases a lock on the same server, over ${connection}`, async () => {
      const heir = await RedisServer.start();
      fixture.defer(() => heir.stop());
      const primary = { port: fixture.deployment.address.port };
      const proxy = await FaultyProxy.start(primary);
      fixture.defer(() => proxy.stop());
      const lock = fixture.client({ redis: redisFor(proxy) }).getLock(fixture.name);
      await lock.isLocked();
      primary.port = heir.port;

      const hold = await lock.lock({ wait: 10_000 });
      expect(await heir.call('hkeys', fixture.name)).to.eql([hold.owner]);
      await hold.release();
      expect(await heir.call('exists', fixture.name)).to.equal(0);
    });
  }
});
