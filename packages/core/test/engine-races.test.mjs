import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { WaitQueue } from '../dist/line/wait-queue.js';
import { lookUp, withHold } from '../dist/context/hold-map.js';
import { blockFor, failsWith, useRedis } from './support/fixture.mjs';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('races in the engine', () => {
  const fixture = useRedis();

  it('wakes other processes when a hand-over shortens the lease', async () => {
    const { name, redis } = fixture;
    const client = fixture.client();
    const lock = client.getLock(name);
    const hold = await lock.lock(600_000);
    const heir = client.thread(() => lock.lock(1_000));
    await fixture.untilSubscribed();
    const { client: rival, proxy } = await fixture.faultyClient();
    let attempts = 0;
    proxy.onRequest = (text) => (attempts += /acquire(InLine)? /.test(text) ? 1 : 0);
    const waiting = rival.getLock(name).lock();
    waiting.catch(() => undefined);
    await until(() => attempts >= 2);
    await rival.getLock(name).isLocked();

    await hold.release();
    await heir;
    await until(async () => (await redis.hkeys(name))[0]?.startsWith(rival.id));
    await (await waiting).release();
  });

  describe('a listener that calls close()', () => {
    it('does not stop the first close() from releasing', async () => {
      const client = fixture.client();
      await Promise.all(times(1_000, (index) => client.getLock(fixture.name + index).lock()));
      const closings = [];
      const errors = [];
      client.on('error', (error) => errors.push(error));
      client.on('lost', () => closings.push(client.close()));
      await client.close({ release: true });
      await Promise.all(closings);
      expect(errors).to.deep.equal([]);
      expect(closings).to.have.length(1_000);
      expect(await fixture.keys()).to.deep.equal([]);
    });

    it('does not cut the drain short', async () => {
      const client = fixture.client();
      const lock = client.getLock(fixture.name);
      const hold = await lock.lock();
      const waiting = client.thread(() => lock.lock());
      client.on('notAcquired', () => client.close());
      const closing = client.close({ drain: 30_000 });
      await failsWith('CLIENT_CLOSED', waiting);
      expect(hold.isValid).to.equal(true);
      await hold.release();
      await closing;
    });
  });

  describe('withLock', () => {
    it('does not start its function under a hold that a listener has ended', async () => {
      const client = fixture.client();
      client.on('acquired', () => client.close({ release: true }));
      let ran = false;
      await failsWith(
        'LOCK_LOST',
        client.getLock(fixture.name).withLock(() => (ran = true)),
      );
      expect(ran).to.equal(false);
    });

    it('does not start its function after earlier work has blocked past the lease', async () => {
      const client = fixture.client();
      // After a lone request the next would go alone too, but both grants must arrive together.
      await Promise.all(times(2, () => client.getLock(fixture.name).isLocked()));
      const block = () => blockFor(1_000);
      let ran = false;
      const blocking = client.getLock(`${fixture.name}a`).withLock(block);
      const late = client
        .getLock(`${fixture.name}b`)
        .withLock(() => (ran = true), { lease: 1_000 });
      await failsWith('LOCK_LOST', late);
      await blocking;
      expect(ran).to.equal(false);
    });

    it('keeps its hold from an unlock() that comes between the grant and its function', async () => {
      const client = fixture.client();
      const lock = client.getLock(fixture.name);
      let stray;
      client.on('acquired', () =>
        queueMicrotask(() => (stray = failsWith('LOCK_NOT_HELD', lock.unlock()))),
      );
      expect(await lock.withLock(() => stray.then(() => lock.isLocked()))).to.equal(true);
    });

    it('gives the hold to a lazy thenable that its function returns', async () => {
      const lock = fixture.client().getLock(fixture.name);
      const query = { then: (resolve) => resolve(lock.hold !== undefined) };
      expect(await lock.withLock(() => query)).to.equal(true);
    });
  });

  describe('an awaited grant', () => {
    const disturbances = {
      'starts an AsyncLocalStorage': () => {
        const storage = new AsyncLocalStorage();
        storage.run(1, () => undefined);
        fixture.defer(() => storage.disable());
      },
      'turns an async hook on and off': () => {
        createHook({ init: () => undefined })
          .enable()
          .disable();
      },
    };
    for (const [what, disturb] of Object.entries(disturbances)) {
      it(`is bound although the flow before it ${what}`, async () => {
        const client = fixture.client();
        const locks = times(4, (index) => client.getLock(fixture.name + index));
        const seen = await Promise.all(
          locks.map(async (lock) => {
            await lock.lock();
            disturb();
            await null;
            return locks.map((each) => each.hold !== undefined);
          }),
        );
        expect(seen).to.deep.equal(times(4, (row) => times(4, (column) => row === column)));
      });
    }

    it('gives no re-entry to a flow that did not await it', async () => {
      const client = fixture.client();
      const lock = client.getLock(fixture.name);
      const emitter = new EventEmitter();
      async function* generate() {
        yield await lock.lock();
      }
      const routes = [
        () => lock.lock().then((hold) => hold),
        () => lock.lock().then((hold) => Promise.resolve(hold)),
        () => lock.lock().finally(() => undefined),
        () => Promise.race([lock.lock()]),
        () => ({ then: (resolve) => lock.lock().then(resolve) }),
        async () => (await generate().next()).value,
        () =>
          new Promise((resolve) => {
            emitter.once('go', async () => resolve(await lock.lock())).emit('go');
          }),
      ];
      for (const route of routes) {
        const hold = await route();
        expect(await lock.tryLock(), String(route)).to.equal(false);
        await hold.release();
      }
    });
  });
});

describe('what a flow holds, with many levels of one lock', () => {
  const LEVELS = 2_000;
  let looks;
  let map;
  let levels;

  function level(identity) {
    const state = { findable: true, isReliedOn: true, lockId: 'slot', identity };
    return new Proxy(state, { get: (_, key) => (looks++, state[key]) });
  }

  beforeEach(() => {
    levels = times(LEVELS, () => level('first'));
    map = levels.reduce(withHold, undefined);
    looks = 0;
  });

  it('finds each level to unlock without walking over those already unlocked', () => {
    for (const innermost of levels.toReversed()) {
      expect(lookUp(map, 'slot') === innermost).to.equal(true);
      innermost.findable = false;
    }
    expect(lookUp(map, 'slot')).to.equal(undefined);
    expect(looks).to.be.below(10 * LEVELS);
  });

  it('asks only once whether a lapsed hold is still relied on', () => {
    let asked = 0;
    for (const each of levels) {
      Object.defineProperty(each, 'isReliedOn', { get: () => (asked++, false) });
    }
    const fresh = level('second');
    map = withHold(map, fresh);
    fresh.findable = false;
    expect(lookUp(map, 'slot')).to.equal(undefined);
    expect(asked).to.equal(1);
  });
});

describe('a queue for something that several can hold', () => {
  const WAITERS = 2_000;

  it('wakes sleepers in order, without walking over those with an attempt out', () => {
    const ignore = () => undefined;
    const queue = new WaitQueue(
      {
        timers: { set: ignore, cancel: ignore, now: () => 0, backOff: () => 200 },
        memberships: { mustYield: () => false, find: ignore },
        subscriptions: { areAvailable: true },
      },
      { shared: true, channels: () => [] },
    );
    let looks = 0;
    const attempts = [];
    const waiters = times(WAITERS, (index) => {
      const state = { wakeUpsSeen: -1, attempt: () => attempts.push(index) };
      return new Proxy(state, { get: (_, key) => (looks++, state[key]) });
    });
    for (const waiter of waiters) queue.join(waiter);
    for (const waiter of waiters) queue.onRefused(waiter, { retryIn: 1_000 });
    attempts.length = looks = 0;

    times(WAITERS - 1, () => queue.onRelease());
    expect(attempts).to.deep.equal(times(WAITERS - 1, (index) => index));
    expect(looks).to.be.below(10 * WAITERS);

    attempts.length = 0;
    queue.onRefused(waiters[5], { retryIn: 1_000 });
    times(2, () => queue.onRelease());
    expect(attempts).to.deep.equal([5, WAITERS - 1]);
  });
});
