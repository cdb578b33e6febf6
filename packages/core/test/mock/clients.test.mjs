import { hostname } from 'node:os';
import { Locked } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import RedisMock from 'ioredis-mock';
import { failsWith, namesOf } from '../support/fixture.mjs';
import { useMock } from './support/mock-fixture.mjs';

describe('clients on ioredis-mock', () => {
  const fixture = useMock();
  const untilSubscribed = () => until(async () => (await fixture.channels()).length > 0);

  it("put the mock's keyPrefix where a server would have it, and leave its data alone", async () => {
    const redis = fixture.connect({
      keyPrefix: 'a:',
      data: { stock: '1' },
      enableOfflineQueue: false,
    });
    await redis.set('stock', '2');
    const client = fixture.client({ redis, keyPrefix: 'b:' });
    const hold = await client.getFencedLock('n').lock();
    expect(await fixture.keys()).to.have.members([
      'a:stock',
      'a:b:n',
      'redisson_lock_token:{a:b:n}',
    ]);
    expect(await namesOf(client.list())).to.deep.equal(['n']);
    const waiting = fixture.client({ keyPrefix: 'a:b:' }).getLock('n').lock({ wait: 20_000 });
    await untilSubscribed();
    await hold.release();
    await waiting;
    expect(await redis.get('stock')).to.equal('2');
  });

  it('work on its Cluster, and keep dbs apart', async () => {
    const cluster = new RedisMock.Cluster([], { redisOptions: { host: fixture.name } });
    const client = fixture.client({ redis: cluster });
    await client.getFairLock('a}b').lock();
    expect(await namesOf(client.list())).to.deep.equal(['a}b']);
    expect(await fixture.client().getLock('a}b').tryLock()).to.equal(false);
    const apart = fixture.client({ redis: fixture.connect({ db: 1 }) });
    expect(await apart.getLock('a}b').tryLock()).to.equal(true);
    expect(await namesOf(apart.list())).to.deep.equal(['a}b']);
  });

  it('fail only the call whose name is other data, or one that the mock cannot store', async () => {
    const { redis } = fixture;
    const client = fixture.client();
    await Promise.all([
      redis.set('text', ''),
      redis.rpush('list', 'a'),
      redis.hset('hash', 'a', 1),
    ]);
    await redis.pexpire('list', 60_000);
    const [granted] = await Promise.all([
      client.getLock('free').tryLock(),
      ...['text', 'list', 'hash'].flatMap((name) => [
        failsWith('KEY_CONFLICT', client.getLock(name).tryLock()),
        failsWith('KEY_CONFLICT', client.getSemaphore(name).release()),
      ]),
      failsWith('REDIS_REFUSED', client.getLock('__proto__').tryLock()),
    ]);
    expect(granted).to.equal(true);
    expect(await redis.lrange('list', 0, -1)).to.deep.equal(['a']);
  });

  it('draw exact fencing tokens from the time, or else from the last one', async () => {
    const lock = fixture.client().getFencedLock('a');
    const draw = () => lock.withLock(({ token }) => token);
    const before = Date.now();
    expect(await draw()).to.be.within(before * 1_000, Date.now() * 1_000);
    await fixture.redis.set('redisson_lock_token:{a}', '9007199254740989');
    expect([await draw(), await draw()]).to.deep.equal([9007199254740990, 9007199254740991]);
    expect(await fixture.redis.get('redisson_lock_token:{a}')).to.equal('9007199254740991');
  });

  it('show holders, their process and waiters', async () => {
    const [holder, rival] = [fixture.client(), fixture.client()];
    const hold = await holder.getFairLock('a').lock();
    const waiting = rival.getFairLock('a').lock();
    await untilSubscribed();
    await until(async () => (await fixture.keys()).some((key) => key.includes(holder.id)));
    const { kind, owners, waiters } = await rival.inspect('a');
    expect(kind).to.equal('fair');
    expect(owners[0]).to.deep.include({
      id: hold.owner,
      process: { host: hostname(), pid: process.pid },
    });
    expect(waiters.subscribers).to.equal(1);
    expect(waiters.queued.map(({ clientId }) => clientId)).to.deep.equal([rival.id]);
    await hold.release();
    await waiting;
  });

  it('run a @Locked method under its lock', async () => {
    const client = fixture.client();
    const descriptor = { value: () => fixture.client().getLock('a').isLocked() };
    const { value } = Locked('a', { client })({}, 'method', descriptor) ?? descriptor;
    expect(await value.call({})).to.equal(true);
    expect(await client.getLock('a').isLocked()).to.equal(false);
  });
});
