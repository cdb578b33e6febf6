import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { expectEveryKeyToExpire, holdApart, isFreeFor, overhear } from '../support/holds.mjs';
import { addAbsentWaiter, lineKey, placesIn, untilInLine } from '../support/line.mjs';

const WAITING_TASKS = new URL('../support/waiting-tasks.mjs', import.meta.url);

describe('the fair lock', () => {
  const fixture = useRedis();
  const tickets = async () => (await placesIn(fixture)).map(({ owner }) => owner);
  const untilQueued = (count) => untilInLine(fixture, count);
  const untilNoKeys = () => until(async () => (await fixture.keys()).length === 0);
  const hold = (client, options) => holdApart(client, client.getFairLock(fixture.name), options);

  /** Queues one waiter per entry of `clients`, in order. Each notes its index when it is served. */
  async function lineUp(clients, served) {
    const ahead = (await tickets()).length;
    const calls = [];
    for (const [index, client] of clients.entries()) {
      calls.push(client.getFairLock(fixture.name).withLock(() => served.push(index)));
      await untilQueued(ahead + index + 1);
    }
    return calls;
  }

  it('serves in order of arrival across clients, with no local hand-over', async () => {
    const [a, b, c] = [fixture.client(), fixture.client(), fixture.client()];
    const held = await hold(a);
    const served = [];
    const calls = await lineUp([b, a, a, c, b, b, a, c], served);
    await expectEveryKeyToExpire(fixture);
    await held.release();
    await Promise.all(calls);
    expect(served).to.eql([0, 1, 2, 3, 4, 5, 6, 7]);
    expect(await fixture.keys()).to.eql([]);
  });

  it('serves calls made in one tick in the order of the calls', async () => {
    const lock = fixture.client().getFairLock(fixture.name);
    const served = [];
    const order = Array.from({ length: 200 }, (_, index) => index);
    await Promise.all(order.map((index) => lock.withLock(() => served.push(index))));
    expect(served).to.eql(order);
  });

  it('grants the lock to the next waiter, and tells no other client', async () => {
    const held = await hold(fixture.client());
    const clients = [fixture.client(), fixture.client(), fixture.client()];
    const [calls, listeners] = [[], []];
    for (const client of clients) {
      await untilQueued(calls.push(hold(client)));
      listeners.push(await overhear(fixture, `${lineKey(fixture)}:${client.id}`));
    }
    await held.release();
    const next = await calls[0];
    const heard = await Promise.all(listeners.map((listener) => listener()));
    expect(heard).to.eql([[`${next.owner} 2000`], [], []]);
    await next.release();
    for (const call of calls.slice(1)) await (await call).release();
  });

  it('lets no call without a wait jump the queue, or join it', async () => {
    const client = fixture.client();
    await addAbsentWaiter(fixture);
    expect(await isFreeFor(client, client.getFairLock(fixture.name))).to.equal(false);
    expect(await tickets()).to.eql(['absent:1']);
  });

  it('drops a waiter whose liveness record has gone', async () => {
    const client = fixture.client();
    await addAbsentWaiter(fixture);
    await fixture.redis.zrem(lineKey(fixture), 'absent');
    expect(await isFreeFor(client, client.getFairLock(fixture.name))).to.equal(true);
  });

  it('serves a live waiter within 5 s of 500 being killed, without spinning', async () => {
    const held = await hold(fixture.client());
    const child = fixture.fork(WAITING_TASKS, { kind: 'fair', count: 500 });
    await untilQueued(500);
    const { client, proxy } = await fixture.faultyClient();
    const call = hold(client);
    await untilQueued(501);
    child.kill('SIGKILL');
    await once(child, 'exit');
    const killedAt = performance.now();
    let attempts = 0;
    proxy.onRequest = (text) => (attempts += text.includes('acquireInLine') ? 1 : 0);
    await held.release();
    const won = await call;
    expect(performance.now() - killedAt).to.be.below(5_000);
    expect(attempts).to.be.within(1, 12);
    await won.release();
    expect(await fixture.keys()).to.eql([]);
  });

  it('evicts nobody and keeps the order while the holder stays for many leases', async () => {
    const [a, b] = [fixture.client({ watchdogTimeout: 1_000 }), fixture.client()];
    const held = await hold(a);
    const served = [];
    const calls = await lineUp([b, a, b, a], served);
    const queue = () => placesIn(fixture);
    const before = await queue();
    // Longer than a place lasts unless it is kept alive.
    for (const end = performance.now() + 4_300; performance.now() < end; await sleep(50)) {
      expect(await queue()).to.eql(before);
    }
    await held.release();
    await Promise.all(calls);
    expect(served).to.eql([0, 1, 2, 3]);
  });

  it('gives waiters their places back after Redis has lost the queue', async () => {
    const [a, b] = [fixture.client(), fixture.client()];
    const held = await hold(a);
    const served = [];
    const calls = await lineUp([b, a, b], served);
    // An answer shows that the one before it, which told each waiter its arrival, has been read.
    for (const client of [a, b]) await client.getFairLock(fixture.name).isLocked();
    await fixture.redis.del(lineKey(fixture));
    calls.push(a.getFairLock(fixture.name).withLock(() => served.push('newcomer')));
    // Each client's first waiter is back within a tick, and the others when they become its first.
    await until(async () => (await fixture.redis.zcount(lineKey(fixture), '-inf', -1)) === 2);
    await held.release();
    await Promise.all(calls);
    expect(served).to.eql([0, 1, 2, 'newcomer']);
  });

  it('gives a stalled waiter its place back', async () => {
    const client = fixture.client();
    const held = await hold(client);
    const child = fixture.fork(WAITING_TASKS, { kind: 'fair', count: 1 });
    await fixture.untilSubscribed();
    child.kill('SIGSTOP');
    const later = hold(client);
    await untilQueued(2);
    const order = await tickets();
    // As if it had been stopped for longer than a place lasts, and a release had dropped it.
    const [place] = await fixture.redis.zrangebyscore(lineKey(fixture), 1, '+inf');
    await until(async () => (await fixture.redis.zrem(lineKey(fixture), place)) === 0);
    child.kill('SIGCONT');
    await untilQueued(2);
    expect(await tickets()).to.eql(order);
    await Promise.all([once(child, 'message'), held.release()]);
    await (await later).release();
  });

  it('serves its waiters after Redis restarts empty', async () => {
    const client = fixture.client();
    await hold(client);
    const served = [];
    const calls = await lineUp([client, fixture.client()], served);
    await fixture.deployment.restartEmpty();
    await Promise.all(calls);
    expect(served).to.have.members([0, 1]);
  });

  it('takes one place for an attempt that is resent, and holds once', async () => {
    const held = await hold(fixture.client());
    const { client, proxy } = await fixture.faultyClient();
    const refusalDropped = proxy.dropReplyTo(/acquireInLine/);
    const call = hold(client);
    await refusalDropped;
    await fixture.untilSubscribed();
    expect(await tickets()).to.have.length(1);
    const replyDropped = proxy.dropReplyTo(/acquireInLine/);
    await held.release();
    const [won] = await Promise.all([call, replyDropped]);
    expect(await fixture.redis.hgetall(fixture.name)).to.eql({ [won.owner]: '1' });
    await won.release();
    expect(await fixture.keys()).to.eql([]);
  });

  describe('a waiter leaves the queue, and no key stays,', () => {
    async function expectOnlyTheLockToStay(held) {
      // Well before the place would have lapsed by itself.
      await until(async () => (await fixture.keys()).length === 1, 2_500);
      await held.release();
      expect(await fixture.keys()).to.eql([]);
      await until(async () => (await fixture.channels()).length === 0);
    }

    it('when it times out', async () => {
      const client = fixture.client();
      const held = await hold(client);
      await failsWith('LOCK_TIMEOUT', hold(client, { wait: 100 }));
      await expectOnlyTheLockToStay(held);
    });

    it('when it aborts', async () => {
      const client = fixture.client();
      const held = await hold(client);
      const controller = new AbortController();
      const call = hold(client, { signal: controller.signal }).catch((reason) => reason);
      await untilQueued(1);
      controller.abort('enough');
      expect(await call).to.equal('enough');
      await expectOnlyTheLockToStay(held);
    });

    it('when its client closes', async () => {
      const held = await hold(fixture.client());
      const client = fixture.client();
      const call = failsWith('CLIENT_CLOSED', hold(client));
      await untilQueued(1);
      await Promise.all([client.close(), call]);
      await expectOnlyTheLockToStay(held);
    });

    it('when it hits an error', async () => {
      const client = fixture.client();
      await hold(client);
      const call = failsWith('KEY_CONFLICT', hold(client));
      await untilQueued(1);
      await fixture.redis.set(fixture.name, 'application data');
      await call;
      await until(async () => (await fixture.keys()).length === 1, 2_500);
      expect(await fixture.redis.getdel(fixture.name)).to.equal('application data');
      await untilNoKeys();
    });
  });

  it('gives the turn of a waiter that has left to the next', async () => {
    const client = fixture.client();
    const held = await hold(client);
    const controller = new AbortController();
    const first = hold(client, { signal: controller.signal }).catch(() => undefined);
    await untilQueued(1);
    const other = fixture.client();
    const second = hold(other);
    await untilQueued(2);
    const heard = await overhear(fixture, `${lineKey(fixture)}:${other.id}`);
    controller.abort();
    await Promise.all([first, untilQueued(1)]);
    await held.release();
    const won = await second;
    expect(await heard()).to.eql([`${won.owner} 2000`]);
    await won.release();
  });

  it('passes through holders that never unlock, in order', async () => {
    const client = fixture.client();
    const served = [];
    const take = async (index) => {
      await hold(client, { lease: 300 });
      served.push(index);
    };
    await Promise.all([0, 1, 2].map(take));
    expect(served).to.eql([0, 1, 2]);
  });

  it('keeps the queue when it is forced open', async () => {
    const client = fixture.client();
    const held = await hold(client);
    const served = [];
    const calls = await lineUp([client, client], served);
    const lock = client.getFairLock(fixture.name);
    expect(await lock.forceUnlock()).to.equal(true);
    await Promise.all(calls);
    expect(served).to.eql([0, 1]);
    expect(await lock.forceUnlock()).to.equal(false);
    await failsWith('LOCK_LOST', held.release());
  });

  for (const [outer, inner] of [
    [{ fair: true }, { fair: true }],
    [{ fair: true }, {}],
    [{}, { fair: true }],
  ]) {
    const [taken, reentered] = [outer, inner].map(({ fair }) => (fair ? 'fair' : 'plain'));

    it(`re-enters a ${taken} hold as ${reentered}, past the waiters`, async () => {
      const client = fixture.client();
      const served = [];
      let calls;
      await client.getLock(fixture.name, outer).withLock(async () => {
        calls = await lineUp([fixture.client()], served);
        const lock = client.getLock(fixture.name, inner);
        expect(await lock.tryLock()).to.equal(true);
        expect(await lock.getHoldCount()).to.equal(2);
        await lock.unlock();
        expect(served).to.eql([]);
      });
      await Promise.all(calls);
      expect(served).to.eql([0]);
    });
  }
});
