import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { delayFirstCopy, withRepliesHeld, withReplyLost } from './counters/support/helpers.mjs';
import { failsWith, useRedis } from './support/fixture.mjs';

const lease = 600_000;

describe("the token lock's extend", () => {
  const t = useRedis();

  it("works on another client's SET NX PX, and leaves other data alone", async () => {
    const lock = t.client().getTokenLock(t.name);
    await t.redis.set(t.name, 'theirs', 'PX', 60_000, 'NX');
    expect(await lock.extend('theirs', lease)).to.equal(true);
    expect(await t.redis.pttl(t.name)).to.be.above(60_000);
    await t.redis.persist(t.name);
    await failsWith('KEY_CONFLICT', lock.extend('theirs', lease));
    expect(await t.redis.pttl(t.name)).to.equal(-1);
  });

  it('refuses a bad token or lease', async () => {
    const lock = t.client().getTokenLock(t.name);
    for (const args of [[null, 100], ['a'], ['a', 0], ['a', '100'], ['a', 10, 'SECONDS']])
      await failsWith('INVALID_ARGUMENT', lock.extend(...args));
  });

  it('survives a lost reply, and a late copy leaves the next holder of that token alone', async () => {
    const { client, proxy } = await t.faultyClient();
    const lock = client.getTokenLock(t.name);
    const token = await lock.lock(60_000);
    expect(await withReplyLost(proxy, 'extend', () => lock.extend(token, lease))).to.equal(true);
    const delayed = delayFirstCopy(t, proxy, 'extend');
    await lock.extend(token, lease);
    await lock.unlock(token);
    await lock.lock(60_000, { token });
    await (
      await delayed
    )();
    expect(await t.redis.pttl(t.name)).to.be.within(1, 60_000);
  });

  it('does not say true once the new lease may be over', async () => {
    const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
    const lock = client.getTokenLock(t.name);
    const token = await lock.lock(lease);
    await t.redis.pexpire(t.name, 1_000);
    const extending = withRepliesHeld(proxy, () => lock.extend(token, 1_100));
    await until(async () => (await t.redis.exists(t.name)) === 0);
    proxy.restore();
    await failsWith('REDIS_UNAVAILABLE', extending);
  });

  it('has a drain wait for the longer lease', async () => {
    const client = t.client();
    const lock = client.getTokenLock(t.name);
    const token = await lock.lock(1_000);
    const marker = await client.getTokenLock(`${t.name}marker`).lock(1_200);
    await lock.extend(token, lease);
    const closed = client.close({ drain: 30_000 });
    await until(async () => (await t.redis.get(`${t.name}marker`)) !== marker);
    expect(await lock.unlock(token)).to.equal(true);
    await closed;
  });
});
