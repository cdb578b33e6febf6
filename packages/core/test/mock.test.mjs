import { createClient } from '@leasehold/core';
import { expect } from 'chai';
import RedisMock from 'ioredis-mock';
import { aborted, failsWith } from './support/fixture.mjs';

describe('on ioredis-mock', () => {
  let redis, client, rival;
  beforeEach(async () => {
    redis = new RedisMock();
    await redis.flushall();
    client = createClient({ redis, watchdogTimeout: 1_200 });
    rival = createClient({ redis: new RedisMock() });
  });
  afterEach(() => Promise.all([client.close(), rival.close()]));

  it('locks, re-enters, answers questions and unlocks', async () => {
    const lock = client.getLock('a');
    const { owner } = await lock.lock(60_000);
    await lock.lock();
    expect(await redis.hgetall('a')).to.deep.equal({ [owner]: '2' });
    expect(await lock.getHoldCount()).to.equal(2);
    expect(await lock.remainTimeToLive()).to.be.above(50_000);
    expect(await rival.getLock('a').tryLock()).to.equal(false);
    await lock.unlock();
    await lock.unlock();
    expect(await lock.isLocked()).to.equal(false);
  });

  it('renews a hold past its lease, and notices a forced unlock', async () => {
    const hold = await client.getLock('a').lock();
    expect(await rival.getLock('a').tryLock(1_500)).to.equal(false);
    expect(hold.isValid).to.equal(true);
    expect(await rival.getLock('a').forceUnlock()).to.equal(true);
    expect((await aborted(hold.signal)).message).to.include('no longer has it');
  });

  it('wakes waiters, here and in another client', async () => {
    const order = [];
    const hold = await client.thread(() =>
      client
        .getLock('a')
        .lock(600_000)
        .then((held) => held),
    );
    const waiters = [rival, rival, client].map((each, i) =>
      each.getLock('a').withLock(() => order.push(i)),
    );
    await failsWith('LOCK_TIMEOUT', rival.getLock('a').lock({ wait: 100 }));
    await hold.release();
    await Promise.all(waiters);
    expect(order).to.have.members([0, 1, 2]);
  });
});
