import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { promptly } from './support/helpers.mjs';

describe('the semaphores and the latch on a cluster', () => {
  const t = useRedis('cluster');

  for (const shape of ['a', 'a{b', 'a}b', 'a{}b', '{a}b']) {
    const twice = (factory) => [t.client(), t.client()].map((c) => c[factory](shape + t.name));

    async function expectChannelInSlot() {
      await t.untilSubscribed();
      const [channel] = await t.channels();
      const slotOf = (key) => t.redis.cluster('KEYSLOT', key);
      expect(await slotOf(channel)).to.equal(await slotOf(shape + t.name));
    }

    it(`passes on a permit of a semaphore named like ${shape}`, async () => {
      const [holder, waiter] = twice('getSemaphore');
      await holder.trySetPermits(2);
      expect(await holder.drainPermits()).to.equal(2);
      const waiting = waiter.acquire();
      await expectChannelInSlot();
      await holder.release(2);
      await promptly(waiting);
      expect(await holder.availablePermits()).to.equal(1);
    });

    it(`passes on an expirable permit of a semaphore named like ${shape}`, async () => {
      const [holder, waiter] = twice('getPermitExpirableSemaphore');
      await holder.trySetPermits(1);
      const id = await holder.acquire();
      const waiting = waiter.acquire();
      await expectChannelInSlot();
      await holder.release(id);
      expect(await holder.tryRelease(await promptly(waiting))).to.equal(true);
    });

    it(`opens a latch named like ${shape}`, async () => {
      const [counter, waiter] = twice('getCountDownLatch');
      await counter.trySetCount(1);
      const waiting = waiter.await();
      await expectChannelInSlot();
      await counter.countDown();
      expect(await promptly(waiting)).to.equal(true);
    });
  }
});
