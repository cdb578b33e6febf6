import { FaultyProxy, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';

describe('counters beside a replica that lags', () => {
  const t = useRedis();

  /** `lag` cuts the replica off, and `failOver` promotes it as it is. */
  async function replicated() {
    const primary = await RedisServer.start(['--repl-diskless-sync-delay', '0']);
    t.defer(() => primary.stop());
    const [feed, front] = [await FaultyProxy.start(primary), await FaultyProxy.start(primary)];
    t.defer(() => Promise.all([feed.stop(), front.stop()]));
    const replica = await RedisServer.start(['--replicaof', feed.host, String(feed.port)]);
    t.defer(() => replica.stop());
    await primary.call('incr', 'barrier');
    await until(async () => (await primary.call('info', 'replication')).includes('state=online'));
    await until(() => replica.call('exists', 'barrier').catch(() => 0));
    return {
      primary,
      replica,
      feed,
      client: t.client({ redis: front.url }),
      async lag() {
        await primary.call('incr', 'barrier');
        await primary.call('wait', 1, 20_000);
        feed.silence();
      },
      async failOver() {
        await replica.call('replicaof', 'no', 'one');
        front.divert(primary, replica);
      },
    };
  }

  it('lose no release and no countDown in a failover', async () => {
    const { client, replica, lag, failOver } = await replicated();
    const [semaphore, latch] = [client.getSemaphore('permits'), client.getCountDownLatch('latch')];
    await semaphore.trySetPermits(3);
    await semaphore.acquire(3);
    await latch.trySetCount(5);
    await lag();
    await semaphore.release(3);
    await latch.countDown();
    const counts = async () => String(await replica.call('mget', 'permits', 'latch'));
    expect(await counts()).to.equal('0,5');
    await failOver();
    await until(async () => (await counts()) === '3,4', 20_000);
    await client.close();
    expect(await counts()).to.equal('3,4');
  });

  it('call no limit set that a failover would raise again', async () => {
    const { client, lag } = await replicated();
    const permits = (name) => client.getPermitExpirableSemaphore(`permits ${name}`);
    const counted = (name) => client.getSemaphore(`counted ${name}`);
    const all = [permits('set'), permits('add'), permits('new'), counted('add'), counted('new')];
    for (const semaphore of all) await semaphore.trySetPermits(10);
    await lag();
    await Promise.all([permits('new').delete(), counted('new').delete()]);
    const changes = [
      permits('set').setPermits(1),
      permits('add').addPermits(-9),
      permits('new').trySetPermits(1),
      counted('add').addPermits(-9),
      counted('new').trySetPermits(1),
    ];
    await Promise.all(changes.map((change) => failsWith('REPLICATION_FAILED', change)));
  });

  it('lose no permit to an attempt that the replica has, without its undoing', async () => {
    const { client, primary, replica, feed, failOver } = await replicated();
    const semaphore = client.getSemaphore('permits');
    const hasFree = async (server, count) => Number(await server.call('get', 'permits')) === count;
    await semaphore.trySetPermits(3);
    for (const link of feed.links) link.requests.hold();
    const failed = failsWith('REPLICATION_FAILED', semaphore.tryAcquire());
    await until(() => hasFree(replica, 2));
    feed.silence();
    await failed;
    await until(() => hasFree(primary, 3));
    await failOver();
    await until(() => hasFree(replica, 3), 20_000);
  });

  it('call no latch set that a failover would leave open', async () => {
    const { client, lag } = await replicated();
    await lag();
    await failsWith('REPLICATION_FAILED', client.getCountDownLatch('latch').trySetCount(5));
  });
});
