import { FaultyProxy, RedisServer, until } from '@leasehold/testkit';
import { useRedis } from './support/fixture.mjs';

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
