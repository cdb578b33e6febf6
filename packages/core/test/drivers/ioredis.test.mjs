import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';

describe('what ioredis does by itself', () => {
  const fixture = useRedis();

  it('is not done over: a request that it resent is not sent a third time', async () => {
    const { client, proxy } = await fixture.faultyClient();
    const hold = await client.getLock(fixture.name).lock();
    let copies = 0;
    proxy.onRequest = (text) => (copies += Number(text.includes('release 1')));
    void proxy.dropReplyTo(/release 1/);
    await hold.release();
    expect(copies).to.equal(2);
  });

  it("is respected: a call ends with the user's commandTimeout", async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const redis = fixture.connect({ commandTimeout: 500 }, address);
    const lock = fixture.client({ redis, responseTimeout: 600_000 }).getLock(fixture.name);
    await until(() =>
      lock.isLocked().then(
        () => true,
        () => false,
      ),
    );
    proxy.silence();
    const error = await failsWith('REDIS_UNAVAILABLE', lock.isLocked());
    expect(error.message).to.include('Command timed out');
  });
});
