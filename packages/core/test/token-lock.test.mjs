import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from './support/fixture.mjs';

describe('the token lock', () => {
  const fixture = useRedis();
  const lease = 600_000;
  const tokenLock = (client = fixture.client()) => client.getTokenLock(fixture.name);

  it('stores its token, which unlocks it from any client', async () => {
    const token = await tokenLock().tryLock(0, lease);
    expect(await fixture.redis.get(fixture.name)).to.equal(token);
    expect(await fixture.redis.set(fixture.name, 'other', 'PX', lease, 'NX')).to.equal(null);
    const elsewhere = tokenLock();
    expect(await elsewhere.tryLock(20, lease)).to.equal(null);
    expect(await elsewhere.unlock('wrong')).to.equal(false);
    expect(await elsewhere.unlock(token)).to.equal(true);
    expect(await elsewhere.unlock(token)).to.equal(false);
    await until(async () => (await fixture.keys()).length === 0);
  });

  it('admits only one of two callers who chose the same token', async () => {
    const lock = tokenLock();
    const attempts = [1, 2].map(() => lock.tryLock(0, lease, { token: 'job-7' }));
    expect(await Promise.all(attempts)).to.deep.equal(['job-7', null]);
  });

  it('gets in after a SET NX PX client leaves without publishing', async () => {
    await fixture.redis.set(fixture.name, 'theirs', 'PX', lease, 'NX');
    const waiting = tokenLock().lock(lease);
    await fixture.untilSubscribed();
    await fixture.redis.del(fixture.name);
    expect(await waiting).to.equal(await fixture.redis.get(fixture.name));
  });

  it('is not renewed, and a stale token cannot free the next holder', async () => {
    const lock = tokenLock(fixture.client({ watchdogTimeout: 100 }));
    const stale = await lock.lock(500);
    const next = await lock.lock(lease);
    expect(await lock.unlock(stale)).to.equal(false);
    expect(await fixture.redis.get(fixture.name)).to.equal(next);
  });

  it('survives lost replies', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 30_000 });
    const lock = tokenLock(client);
    const [token] = await Promise.all([lock.tryLock(0, lease), proxy.dropReplyTo(/acquire/)]);
    expect(await fixture.redis.get(fixture.name)).to.equal(token);
    const [freed] = await Promise.all([lock.unlock(token), proxy.dropReplyTo(/release/)]);
    expect(freed).to.equal(true);
    expect(await fixture.redis.exists(fixture.name)).to.equal(0);
  });

  it('takes back a grant that lands after its caller aborted', async () => {
    const { client, proxy } = await fixture.faultyClient();
    const lock = tokenLock(client);
    await lock.unlock('loads the script');
    for (const link of proxy.links) link.replies.hold();
    const controller = new AbortController();
    const attempt = lock.lock(lease, { signal: controller.signal }).catch((reason) => reason);
    await until(() => fixture.redis.exists(fixture.name));
    controller.abort('gave up');
    expect(await attempt).to.equal('gave up');
    proxy.restore();
    await until(async () => (await fixture.keys()).length === 0);
  });

  it("leaves the application's data alone", async () => {
    await fixture.redis.set(fixture.name, 'precious');
    await failsWith('KEY_CONFLICT', tokenLock().tryLock(0, lease));
    await failsWith('KEY_CONFLICT', tokenLock().unlock('precious'));
    expect(await fixture.redis.get(fixture.name)).to.equal('precious');
  });
});
