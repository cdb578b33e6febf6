import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from './support/fixture.mjs';

describe("a token lock's unlock that an outage fails", () => {
  const fixture = useRedis();
  const lease = 600_000;

  async function failToUnlock(token) {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_000 });
    const lock = client.getTokenLock(fixture.name);
    await lock.lock(lease, { token });
    proxy.goDown();
    // The first finds out that the connection is gone, so that the unlock is never written.
    await failsWith('REDIS_UNAVAILABLE', client.getLock('other').isLocked());
    await failsWith('REDIS_UNAVAILABLE', lock.unlock(token));
    return { client, proxy };
  }

  it('frees the lock once Redis is back', async () => {
    const { proxy } = await failToUnlock('mine');
    proxy.restore();
    await until(async () => (await fixture.redis.exists(fixture.name)) === 0);
  });

  it('spares a later lock with the same token', async () => {
    const { client, proxy } = await failToUnlock('mine');
    const elsewhere = fixture.client().getTokenLock(fixture.name);
    await elsewhere.unlock('mine');
    await elsewhere.lock(lease, { token: 'mine' });
    let hasRetried = false;
    proxy.onRequest = (text) => (hasRetried ||= text.includes(fixture.name));
    proxy.restore();
    await until(() => hasRetried);
    await client.close();
    expect(await fixture.redis.get(fixture.name)).to.equal('mine');
  });
});
