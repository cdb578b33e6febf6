/* global expect */
const RedisMock = require('ioredis-mock');
const { createClient } = require('leasehold');

let client;
beforeEach(() => {
  client = createClient({ redis: new RedisMock() });
});
afterEach(() => client.close());

it('excludes concurrent callers', async () => {
  let count = 0;
  const increment = async () => {
    const seen = count;
    await new Promise((resolve) => setTimeout(resolve, 1));
    count = seen + 1;
  };
  await Promise.all([1, 2, 3].map(() => client.getLock('counter').withLock(increment)));
  expect(count).toBe(3);
});

it('re-enters after a bare await', async () => {
  await client.getLock('order').lock();
  expect(await client.getLock('order').tryLock()).toBe(true);
  expect(await client.getLock('order').getHoldCount()).toBe(2);
  expect(await client.thread(() => client.getLock('order').tryLock())).toBe(false);
  await client.getLock('order').unlock();
  await client.getLock('order').unlock();
  expect(await client.getLock('order').isLocked()).toBe(false);
});

it("takes options and signals from Jest's sandbox", async () => {
  const hold = await client.getLock('busy').lock({ signal: new AbortController().signal });
  const waiting = client.thread(() => client.getLock('busy').lock({ wait: 20 }));
  await expect(waiting).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
  await hold.release();
});
