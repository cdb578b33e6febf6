import { TimeUnit } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, namesOf } from '../support/fixture.mjs';

const COUNTERS = {
  getSemaphore: (semaphore) => semaphore.trySetPermits(2),
  getPermitExpirableSemaphore: async (semaphore) => {
    await semaphore.trySetPermits(2);
    await semaphore.acquire(600_000);
  },
  getCountDownLatch: (latch) => latch.trySetCount(2),
};

/** Semaphores and latches as a whole. It needs no faults, so it runs on the mock too. */
export function counters(fixture) {
  const keys = async () =>
    (await fixture.keys()).filter((key) => key.includes(fixture.name) && !key.includes('receipt'));
  const untilNoKeys = () => until(async () => (await keys()).length === 0);

  for (const [factory, create] of Object.entries(COUNTERS)) {
    it(`expires, keeps and deletes what ${factory} gives`, async () => {
      const counter = fixture.client()[factory](fixture.name);
      const state = async () => [await counter.isExists(), await counter.remainTimeToLive()];
      expect(counter.getName()).to.equal(fixture.name);
      expect([
        await counter.expire(1_000),
        await counter.clearExpire(),
        await counter.delete(),
      ]).to.eql([false, false, false]);
      expect(await state()).to.eql([false, -2]);

      await create(counter);
      expect(await state()).to.eql([true, -1]);
      expect(await counter.expire(10, TimeUnit.MINUTES)).to.equal(true);
      expect(await counter.remainTimeToLive()).to.be.within(500_000, 600_000);
      expect([await counter.clearExpire(), await counter.clearExpire()]).to.eql([true, false]);
      expect(await state()).to.eql([true, -1]);
      expect(await counter.delete()).to.equal(true);
      expect(await keys()).to.eql([]);

      await create(counter);
      await counter.expire(20);
      await untilNoKeys();
    });
  }

  it('releases to a semaphore only if it exists', async () => {
    const semaphore = fixture.client().getSemaphore(fixture.name);
    expect(await semaphore.releaseIfExists()).to.equal(false);
    expect(await semaphore.isExists()).to.equal(false);
    await semaphore.trySetPermits(0);
    const waiting = fixture.client().getSemaphore(fixture.name).tryAcquire(2, 20_000);
    expect(await semaphore.releaseIfExists(3)).to.equal(true);
    expect(await waiting).to.equal(true);
    expect(await semaphore.availablePermits()).to.equal(1);
  });

  it('shows the permits of a declared size to inspect and list', async () => {
    const client = fixture.client();
    const names = ['plain', '{tag}ged'].map((suffix) => fixture.name + suffix);
    for (const name of names) {
      const semaphore = client.getPermitExpirableSemaphore(name, { permits: 3 });
      const ids = await semaphore.acquire({ permits: 2, lease: 600_000 });
      await semaphore.updateLeaseTime(await semaphore.acquire(600_000), 10);
      const { kind, isLocked, ttl, owners } = await until(async () => {
        const info = await client.inspect(name);
        return info.owners.length < 3 && info;
      });
      expect([kind, isLocked, owners[0].mode]).to.eql(['semaphore', true, 'permit']);
      expect(ttl).to.be.within(500_000, 600_000);
      expect(owners.map(({ id }) => id)).to.have.members(ids);
    }
    if (fixture.deployment.address.isProxy) return;
    expect(await namesOf(client.list(`${fixture.name}*`))).to.eql(names);
    expect(await namesOf(client.list(names[0]))).to.eql([names[0]]);
  });

  it('keeps a declared size with no set-up, and leaves no key', async () => {
    const open = () => fixture.client().getPermitExpirableSemaphore(fixture.name, { permits: 3 });
    const [ours, theirs] = [open(), open()];
    const counts = () =>
      Promise.all([ours.availablePermits(), ours.acquiredPermits(), ours.getPermits()]);
    expect(await counts()).to.eql([3, 0, 3]);
    const pair = await ours.acquire({ permits: 2 });
    const third = await theirs.acquire();
    expect(await counts()).to.eql([0, 3, 3]);
    const { message } = await failsWith('LOCK_TIMEOUT', ours.acquire({ wait: 0 }));
    expect(message).to.include('still taken');

    const waiting = theirs.acquire();
    await ours.release(pair);
    await theirs.release([third, await waiting]);
    expect(await keys()).to.eql([]);

    await ours.acquire(1_500);
    expect(await ours.remainTimeToLive()).to.be.within(1, 1_500);
    await untilNoKeys();
  });
}
