import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { delayFirstCopy } from '../counters/support/helpers.mjs';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { KINDS, rivalOf, take } from './support.mjs';

const LIFE = 600_000;
const SHORT = 300;

describe('a claim whose answer is lost', () => {
  const fixture = useRedis();
  const ticketFor = (lockOf) =>
    lockOf(fixture.client(), fixture.name).withLock((hold) => hold.handOff(LIFE));
  const ttl = () => fixture.redis.pttl(fixture.name);
  const isInNameOf = async ({ id }) =>
    (await fixture.redis.hkeys(fixture.name)).some((field) => field.startsWith(id));

  /** A claim that lands just as an outage begins. The outage lasts until `proxy.restore()`. */
  async function loseClaim(lockOf, ticket) {
    const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 1_000 });
    const stop = new AbortController();
    proxy.onRequest = (text, link) => text.includes('\nclaim ') && link.replies.hold();
    const options = { ticket, lease: SHORT, signal: stop.signal };
    const failed = take(client, lockOf(client, fixture.name), options).catch((reason) => reason);
    await until(() => isInNameOf(client));
    proxy.onRequest = undefined;
    proxy.goDown();
    stop.abort('gave up');
    expect(await failed).to.equal('gave up');
    return { client, proxy };
  }

  for (const [kind, lockOf] of Object.entries(KINDS)) {
    it(`leaves a ${kind} ticket good for the time that it had left`, async () => {
      const ticket = await ticketFor(lockOf);
      const { proxy } = await loseClaim(lockOf, ticket);
      const other = fixture.client();
      const retry = take(other, lockOf(other, fixture.name), { ticket });
      await sleep(2 * SHORT);
      expect(await rivalOf(kind)(other, fixture.name).tryLock()).to.equal(false);
      expect(await ttl()).to.be.above(LIFE / 2);

      proxy.restore();
      const hold = await retry;
      await until(async () => (await ttl()) <= 30_000);
      await failsWith('LOCK_LOST', lockOf(fixture.client(), fixture.name).lock({ ticket }));
      await hold.release();
      expect(await fixture.redis.exists(fixture.name)).to.equal(0);
    });
  }

  it('is busy, not spent, for another client that will not wait', async () => {
    const ticket = await ticketFor(KINDS.lock);
    await loseClaim(KINDS.lock, ticket);
    const lock = fixture.client().getLock(fixture.name);
    await sleep(1_100);
    expect(await lock.tryLock({ ticket })).to.equal(false);
    await lock.forceUnlock();
    await failsWith('LOCK_LOST', lock.tryLock({ ticket }));
  });

  it("is taken over by one of its own client's next claims, before it is given back", async () => {
    const { client, proxy } = await fixture.faultyClient();
    const lock = client.getLock(fixture.name);
    const ticket = await ticketFor(KINDS.lock);
    const stop = new AbortController();
    proxy.onRequest = (text, link) => text.includes('\nclaim ') && link.replies.hold();
    const failed = take(client, lock, { ticket, signal: stop.signal }).catch(() => undefined);
    await until(() => isInNameOf(client));
    stop.abort();
    await failed;
    const [ghost] = await fixture.redis.hkeys(fixture.name);
    // Redis refuses to take it back, since that begins with a write that this user may not make.
    await fixture.redis.acl('SETUSER', 'default', '-pexpire');
    fixture.defer(() => fixture.redis.acl('SETUSER', 'default', '+@all'));
    proxy.onRequest = undefined;
    proxy.restore();
    await until(async () => (await fixture.redis.acl('LOG')).length > 0);
    await fixture.redis.acl('SETUSER', 'default', '+@all');
    expect(await fixture.redis.hkeys(fixture.name)).to.eql([ghost]);

    const claims = await Promise.allSettled([1, 2].map(() => take(client, lock, { ticket })));
    expect(claims.map(({ reason }) => reason?.code)).to.have.members([undefined, 'LOCK_LOST']);
  });

  for (const kind of ['lock', 'fair', 'read', 'write']) {
    it(`never has an extension of a ${kind} hold cut short by a late confirmation`, async () => {
      const ticket = await ticketFor(KINDS[kind]);
      const { client, proxy } = await fixture.faultyClient();
      const delayed = delayFirstCopy(fixture, proxy, 'confirm');
      const hold = await take(client, KINDS[kind](client, fixture.name), { ticket, lease: 20_000 });
      const deliver = await delayed;
      await hold.extend(LIFE / 2);
      await deliver();
      expect(await ttl()).to.be.above(LIFE / 4);
    });
  }
});
