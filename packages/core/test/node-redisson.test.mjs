import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redisson } from 'node-redisson';
import sinon from 'sinon';
import { useRedis } from './support/fixture.mjs';

describe('beside node-redisson', () => {
  const fixture = useRedis();
  // So long that only a message can wake a waiter within a test.
  const lease = 600_000;
  let ours, theirs;
  beforeEach(() => {
    const { host, port } = fixture.deployment.address;
    const redisson = new Redisson({ redis: { options: { host, port } } });
    fixture.defer(() => redisson.quit());
    // It never clears a wait's timer, which would throw in whatever test runs ten minutes later.
    const timers = sinon.spy(globalThis, 'setTimeout');
    fixture.defer(() => {
      timers.restore();
      for (const { args, returnValue } of timers.getCalls()) {
        if (args[1] > lease / 2) clearTimeout(returnValue);
      }
    });
    ours = fixture.client().getLock(fixture.name);
    theirs = redisson.getLock(fixture.name);
  });

  it('excludes it, and wakes it', async () => {
    await ours.lock(lease);
    expect(await theirs.tryLock(0, lease)).to.equal(false);
    const waiting = theirs.tryLock(lease, lease);
    await fixture.untilSubscribed();
    await ours.unlock();
    expect(await waiting).to.equal(true);
  });

  it('is excluded by it, and woken by it', async () => {
    await theirs.lock(lease);
    const attempts = async () =>
      /evalsha:calls=(\d+)/.exec(await fixture.redis.info('commandstats'))?.[1];
    expect(await ours.tryLock()).to.equal(false);
    const before = Number(await attempts());
    const waiting = ours.tryLock(lease);
    await fixture.untilSubscribed();
    // Past the attempt that follows subscribing, only a message can let us in.
    await until(async () => (await attempts()) >= before + 2);
    await theirs.unlock();
    expect(await waiting).to.equal(true);
  });
});
