import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';
import {
  applicationData,
  delayFirstCopy,
  promptly,
  untilAsleep,
  withReplyLost,
} from './support/helpers.mjs';

const SEMAPHORES = ['getSemaphore', 'getPermitExpirableSemaphore'];

describe('the life of a semaphore or a latch', () => {
  const t = useRedis();
  const create = (counter) => (counter.trySetPermits ?? counter.trySetCount).call(counter, 2);

  for (const factory of [...SEMAPHORES, 'getCountDownLatch']) {
    it(`${factory}: a late copy of expire or delete does nothing`, async () => {
      const { client, proxy } = await t.faultyClient();
      const counter = client[factory](t.name);
      await create(counter);
      const expiry = delayFirstCopy(t, proxy, 'expire');
      await counter.expire(600_000);
      expect(await withReplyLost(proxy, 'persist', () => counter.clearExpire())).to.equal(true);
      const removal = delayFirstCopy(t, proxy, 'delete');
      expect(await counter.delete()).to.equal(true);
      await create(counter);
      for (const deliver of await Promise.all([expiry, removal])) await deliver();
      expect(await counter.remainTimeToLive()).to.equal(-1);
    });

    it(`${factory}: refuses a bad time, and leaves other data alone`, async () => {
      const counter = t.client()[factory](t.name);
      for (const ttl of [undefined, 0, -1, NaN, '5', new Date(), Infinity]) {
        expect((await failsWith('INVALID_ARGUMENT', counter.expire(ttl))).message).to.include(
          'ttl',
        );
      }
      for await (const dump of applicationData(t, t.name)) {
        await failsWith('KEY_CONFLICT', counter.expire(10));
        for (const method of ['delete', 'clearExpire', 'isExists'])
          await failsWith('KEY_CONFLICT', counter[method]());
        expect(await t.redis.dumpBuffer(t.name)).to.eql(dump);
      }
    });
  }

  it('a latch that expires releases those who were waiting before', async () => {
    const latch = t.client().getCountDownLatch(t.name);
    await latch.trySetCount(1);
    const waiting = latch.await();
    await untilAsleep(t);
    await latch.expire(200);
    expect(await promptly(waiting)).to.equal(true);
  });

  it('deleting an expirable semaphore ends its permits', async () => {
    const semaphore = t.client().getPermitExpirableSemaphore(t.name);
    await semaphore.trySetPermits(1);
    const work = ({ signal }) => Promise.all([semaphore.delete(), aborted(signal)]);
    await failsWith('LOCK_LOST', promptly(semaphore.withPermit(work, { lease: 600_000 })));
  });

  it('releaseIfExists counts once when its reply is lost', async () => {
    const { client, proxy } = await t.faultyClient();
    const semaphore = client.getSemaphore(t.name);
    await semaphore.trySetPermits(1);
    const release = () => semaphore.releaseIfExists();
    expect(await withReplyLost(proxy, 'add', release)).to.equal(true);
    expect(await semaphore.availablePermits()).to.equal(2);
  });

  for (const factory of SEMAPHORES) {
    it(`${factory}: a wait says that nobody sized it, and goes on until someone does`, async () => {
      const warnings = [];
      const listen = (warning) => warning.message.includes(t.name) && warnings.push(warning);
      process.on('warning', listen);
      t.defer(() => process.off('warning', listen));
      const semaphore = t.client()[factory](t.name);
      const timeout = async () =>
        (await failsWith('LOCK_TIMEOUT', semaphore.acquire({ wait: 20 }))).message;

      const waiting = semaphore.acquire();
      const { code, message } = await until(() => warnings[0]);
      expect(code).to.equal('LEASEHOLD_UNSIZED_SEMAPHORE');
      for (const text of [message, await timeout()])
        expect(text).to.include('has no size').and.include('trySetPermits');
      await semaphore.trySetPermits(1);
      await promptly(waiting);
      expect(await timeout()).to.not.include('trySetPermits');
      expect(warnings).to.have.length(1);
    });
  }
});
