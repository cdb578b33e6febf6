import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { KINDS, rivalOf, take } from './support.mjs';
import { untilInLine } from '../support/line.mjs';

const claim = (client, lock, ticket, more) => take(client, lock, { ticket, ...more });

for (const topology of ['single', 'cluster', 'twemproxy']) {
  describe(`handOff on ${topology}`, () => {
    const fixture = useRedis(topology);
    const forEachKind = (check) => {
      const clients = [fixture.client(), fixture.client(), fixture.client()];
      return Promise.all(
        Object.entries(KINDS).map(([kind, lockOf]) => {
          const name = fixture.name + kind;
          const [giver, taker, third] = clients;
          return check({
            kind,
            name,
            third,
            rival: rivalOf(kind)(third, name),
            hold: (options) => take(giver, lockOf(giver, name), options),
            claim: (ticket, more) => claim(taker, lockOf(taker, name), ticket, more),
          });
        }),
      );
    };

    it('passes the lock on past its waiters, once, and leaves no key', async () => {
      await forEachKind(async ({ kind, name, third, rival, hold, claim }) => {
        const first = await hold({ note: 'request 7' });
        const order = [];
        const waited = rival.withLock(() => order.push('rival'));
        const ticket = await first.handOff(60_000);
        expect([first.isValid, first.signal.aborted]).to.deep.equal([false, false]);
        await first.release();
        const info = await third.inspect(name);
        expect(info.owners[0]).to.include({ handedOff: true, note: 'request 7', holdCount: 1 });
        expect(info.ttl).to.be.above(30_000);
        expect(JSON.stringify(info)).not.to.include(ticket.split('.')[2]);

        const claims = await Promise.allSettled([claim(` ${ticket}\n`), claim(ticket)]);
        expect(claims.map(({ reason }) => reason?.code)).to.have.members([undefined, 'LOCK_LOST']);
        const second = claims.find(({ value }) => value).value;
        if (kind === 'fenced') expect(second.token).to.be.above(first.token);
        await until(async () => (await third.inspect(name)).ttl <= 30_000);
        order.push('claimant');
        await second.release();
        await waited;
        expect(order).to.deep.equal(['claimant', 'rival']);
        await failsWith('LOCK_LOST', claim(ticket));
      });
      await until(async () => (await fixture.keys()).every((key) => /lock_token/.test(key)));
    });

    it('frees the lock for its waiters when the time is up, and refuses a late claim', async () => {
      await forEachKind(async ({ rival, hold, claim }) => {
        const first = await hold();
        const waited = rival.tryLock(10_000);
        const ticket = await first.handOff(200);
        expect(await waited).to.equal(true);
        expect((await failsWith('LOCK_LOST', claim(ticket))).message).to.include('time ran out');
      });
    });
  });
}

describe('handOff', () => {
  const fixture = useRedis();
  const stored = () => fixture.redis.hgetall(fixture.name);

  async function ticketFrom(client = fixture.client(), life = 60_000) {
    return client.getLock(fixture.name).withLock((hold) => hold.handOff(life));
  }

  it('wakes the next in a fair queue when a short ticket runs out', async () => {
    const client = fixture.client();
    const lock = client.getFairLock(fixture.name);
    const queued = (count) => untilInLine(fixture, count);
    const first = await take(client, lock);
    const second = take(client, lock);
    await queued(1);
    const third = take(client, lock);
    await queued(2);
    // Waiters come back at each full second anyway, so start just after one.
    await sleep(1_050 - (await fixture.redis.time())[1] / 1_000);
    await first.release();
    await (await second).handOff(20);
    const handedOffAt = performance.now();
    await third;
    expect(performance.now() - handedOffAt).to.be.below(500);
  });

  it('gives the claimant a hold like any other, which it can hand off again', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    const work = async (hold) => {
      expect(await lock.withLock(() => lock.getHoldCount())).to.equal(2);
      return hold.handOff(60_000);
    };
    const next = await lock.withLock(work, { ticket: await ticketFrom() });
    expect(await lock.tryLock({ ticket: next, lease: 5_000 })).to.equal(true);
    expect(await lock.remainTimeToLive()).to.be.within(1, 5_000);
    await lock.unlock();
  });

  it('refuses what is no ticket for this lock, repeats none of it, and changes nothing', async () => {
    const client = fixture.client();
    const ticket = await ticketFrom();
    const before = await stored();
    const lock = client.getLock(fixture.name);
    const [, clientId, secret, seal] = ticket.split('.');
    const own = await take(client, client.getLock('own'));
    const calls = [
      ...[undefined, null, 7, '', 'ticket', ticket.slice(0, -1), Object.keys(before)[0]].map(
        (given) => () => lock.tryLock({ ticket: given }),
      ),
      () => lock.lock({ ticket: `lh1.${clientId}.${clientId}.${seal}` }),
      () => lock.lock({ ticket, hold: own }),
      () => lock.lock(ticket),
      () => lock.withLock(() => 1, ticket),
      () => client.getLock('another').lock({ ticket }),
      () => KINDS.write(client, fixture.name).lock({ ticket }),
      () => client.getMultiLock(lock).lock({ ticket }),
      () => client.getPermitExpirableSemaphore(fixture.name).acquire({ ticket }),
    ];
    for (const call of calls) {
      const { message } = await failsWith('INVALID_ARGUMENT', call);
      expect(message).to.include('ticket').and.not.include(secret);
    }
    expect(await stored()).to.deep.equal(before);
    await lock.withLock(() => undefined, { ticket });
  });

  it('refuses a hold that it cannot pass on, which still stands', async () => {
    const client = fixture.client();
    const named = (suffix) => client.getLock(fixture.name + suffix);
    const refuses =
      (words, ms = 1_000) =>
      async (hold) => {
        expect((await failsWith('INVALID_ARGUMENT', hold.handOff(ms))).message).to.include(words);
        expect(hold.isValid).to.equal(true);
      };
    for (const ms of [-1, 0, NaN, '1000', null, Infinity])
      await named('a').withLock(refuses('ms', ms));
    await named('b').withLock(() => named('b').withLock(refuses('re-entered')));
    await named('c').withLock(refuses('minHold'), { minHold: 60_000 });
    await client.getMultiLock(named('d')).withLock(refuses('group'));
    const semaphore = client.getPermitExpirableSemaphore(fixture.name);
    await semaphore.trySetPermits(1);
    await semaphore.withPermit(refuses("permit's id"));
  });

  it('gives no ticket for a hold that has ended', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    const released = await lock.withLock((hold) => hold);
    await failsWith('LOCK_NOT_HELD', released.handOff(1_000));
    const lost = await take(client, lock);
    await lock.forceUnlock();
    await failsWith('LOCK_LOST', lost.handOff(1_000));
    expect(await fixture.keys()).to.satisfy((keys) => keys.every((key) => /receipt/.test(key)));
  });

  it('refuses either side while a writer also reads', async () => {
    const client = fixture.client();
    const [write, read] = [KINDS.write, KINDS.read].map((lockOf) => lockOf(client, fixture.name));
    const holds = [await write.lock(), await read.lock()];
    for (const hold of holds) {
      const { message } = await failsWith('INVALID_ARGUMENT', hold.handOff(60_000));
      expect(message).to.include('lock is held too');
    }
    await holds[0].release();
    await (await claim(client, read, await holds[1].handOff(60_000))).release();
  });

  it('gives no ticket for a writer whose read was still on its way', async () => {
    const { client, proxy } = await fixture.faultyClient();
    const [write, read] = [KINDS.write, KINDS.read].map((lockOf) => lockOf(client, fixture.name));
    const writing = await write.lock();
    proxy.onRequest = (text, link) => text.includes('acquireInLine ') && link.replies.hold();
    const reading = read.lock({ hold: writing });
    await until(async () => Object.keys(await stored()).length === 3);
    const refused = failsWith('REDIS_REFUSED', writing.handOff(60_000));
    proxy.onRequest = undefined;
    proxy.restore();
    await refused;
    await (await reading).release();
    await until(async () => (await fixture.keys()).length === 0);
  });

  it('frees the lock if the user may not have the keys for a ticket', async () => {
    const rules = ['on', '>secret', `~${fixture.name}`, '&*', '+@all'];
    await fixture.redis.acl('SETUSER', fixture.name, ...rules);
    const redis = fixture.connect({ username: fixture.name, password: 'secret' });
    await failsWith('REDIS_REFUSED', ticketFrom(fixture.client({ redis })));
    await until(async () => (await fixture.keys()).length === 0);
  });

  it('survives a lost reply to the hand-off, and to the claim', async () => {
    const { client, proxy } = await fixture.faultyClient();
    const dropped = proxy.dropReplyTo(/handOff/);
    const ticket = await ticketFrom(client);
    await dropped;
    const droppedAgain = proxy.dropReplyTo(/claim/);
    const hold = await claim(client, client.getLock(fixture.name), ticket);
    await droppedAgain;
    await until(async () => (await fixture.redis.pttl(fixture.name)) <= 30_000);
    expect(await stored()).to.deep.equal({ [hold.owner]: '1' });
  });

  it('frees the lock if nobody got the ticket', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 400 });
    await ticketFrom(client, 10);
    proxy.onRequest = (text, link) => text.includes('handOff') && link.replies.hold();
    await failsWith('REDIS_UNAVAILABLE', ticketFrom(client));
    proxy.onRequest = undefined;
    proxy.cut();
    expect(await fixture.client().getLock(fixture.name).tryLock(10_000)).to.equal(true);
  });

  it('gives a claim that nobody heard of back to the ticket', async () => {
    const { client, proxy } = await fixture.faultyClient();
    const ticket = await ticketFrom();
    const before = await stored();
    const stop = new AbortController();
    proxy.onRequest = (text, link) => text.includes('claim ') && link.replies.hold();
    const claimed = claim(client, client.getLock(fixture.name), ticket, { signal: stop.signal });
    await until(async () => Object.keys(await stored())[0].startsWith(client.id));
    stop.abort('stopped');
    expect(await claimed.catch((reason) => reason)).to.equal('stopped');
    proxy.onRequest = undefined;
    proxy.restore();
    await until(async () => Object.keys(await stored())[0] in before);
    expect(await fixture.redis.pttl(fixture.name)).to.be.above(30_000);
    await client.getLock(fixture.name).withLock(() => undefined, { ticket });
  });

  it('claims through an outage, though an earlier attempt had won', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 300 });
    const ticket = await ticketFrom();
    proxy.onRequest = (text, link) => {
      if (!text.includes('claim ')) return;
      proxy.onRequest = undefined;
      link.replies.hold();
    };
    const hold = await claim(client, client.getLock(fixture.name), ticket);
    await hold.extend(60_000);
    expect(await stored()).to.deep.equal({ [hold.owner]: '1' });
  });
});
