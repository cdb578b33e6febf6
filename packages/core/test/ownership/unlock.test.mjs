import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import PQueue from 'p-queue';
import { aborted, failsWith } from '../support/fixture.mjs';
import { COMPILED_CALLER, COMPILED_HELPERS, compileToEs2016 } from './support/es2016.mjs';
import { gate } from './support/forms.mjs';
import { anotherFlow, KINDS, reenters, useKinds } from './support/kinds.mjs';

const SETTLED = Promise.resolve();

describe('unlock()', () => {
  const { t, open } = useKinds();
  let client, lock, newLock, isTaken, elsewhere;

  function useLock(kind, options) {
    beforeEach(() => {
      ({ client, lock, newLock, isTaken } = open(kind, options));
      elsewhere = anotherFlow();
    });
  }
  async function expectToStand(hold) {
    expect([hold.isValid, await isTaken()]).to.deep.equal([true, true]);
  }
  async function expectNoStrayUnlock() {
    const theirs = await elsewhere(() => client.thread(() => lock.lock()));
    await failsWith('LOCK_NOT_HELD', lock.unlock());
    await expectToStand(theirs);
  }
  const take = async (...args) => await newLock().lock(...args);
  const give = async () => await newLock().unlock();

  for (const kind of KINDS) {
    describe(`of a ${kind} lock`, () => {
      useLock(kind);

      it('works for the function that awaited the lock, once for each level', async () => {
        await lock.lock();
        await lock.lock();
        await newLock().unlock();
        expect(await isTaken()).to.equal(true);
        await lock.unlock();
        expect(await isTaken()).to.equal(false);
        await expectNoStrayUnlock();
      });

      it('works for what that function starts, awaited or not', async () => {
        for (const start of [setImmediate, queueMicrotask, (job) => job()]) {
          await lock.lock();
          await new Promise((resolve, reject) => start(() => give().then(() => resolve(), reject)));
          expect(await isTaken()).to.equal(false);
        }
      });

      it('works for the caller of a helper, time after time', async () => {
        for (let round = 0; round < 3; round++) {
          await take();
          await give();
          expect(await isTaken()).to.equal(false);
        }
        await expectNoStrayUnlock();
      });

      it('does not work for a flow that never locked, even on the same object', async () => {
        const hold = await lock.lock();
        await failsWith('LOCK_NOT_HELD', () => elsewhere(() => lock.unlock()));
        await failsWith('LOCK_NOT_HELD', () => client.thread(() => lock.unlock()));
        await expectToStand(hold);
        await lock.unlock();
        await lock.withLock(async (scoped) => {
          await failsWith('LOCK_NOT_HELD', () => elsewhere(() => lock.unlock()));
          await expectToStand(scoped);
        });
      });

      const FAILURES = {
        'a bad argument': [NaN],
        'an aborted signal': [{ signal: AbortSignal.abort() }],
        ...(kind !== 'read' && { 'its wait': [{ wait: 10 }] }),
      };
      for (const [why, args] of Object.entries(FAILURES)) {
        for (const [whose, call] of [
          ['own', () => lock.lock(...args)],
          ["helper's", () => take(...args)],
        ]) {
          it(`does not work under the hold for a flow whose ${whose} call failed for ${why}`, async () => {
            async function careless() {
              try {
                await call();
              } finally {
                await lock.unlock();
              }
            }
            const hold = await lock.lock();
            await new Promise((resolve, reject) => {
              setImmediate(() =>
                failsWith('LOCK_NOT_HELD', careless).then(() => resolve(), reject),
              );
            });
            await expectToStand(hold);
            await lock.unlock();
          });
        }
      }
    });
  }

  for (const reentry of ['implicit', 'explicit']) {
    describe(`under ${reentry} re-entry`, () => {
      useLock('plain', { reentry });

      it("does not work for another caller's queued job whose tryLock() was refused", async () => {
        const queue = new PQueue({ concurrency: 1 });
        async function careless() {
          try {
            expect(await lock.tryLock()).to.equal(false);
          } finally {
            await sleep(1);
            await give();
          }
        }
        const hold = await lock.lock();
        void queue.add(() => sleep(1));
        await failsWith('LOCK_NOT_HELD', () => elsewhere(() => queue.add(careless)));
        await expectToStand(hold);
        await lock.unlock();
      });

      it('still works for a holder whose own second call failed', async () => {
        await lock.lock();
        try {
          await lock.lock({ signal: AbortSignal.abort() });
        } catch (error) {
          expect(error.name).to.equal('AbortError');
        }
        await lock.unlock();
        expect(await isTaken()).to.equal(false);
      });

      it('works for a flow that failed, and then got the lock', async () => {
        const theirs = await client.thread(() => lock.lock());
        expect(await lock.tryLock()).to.equal(false);
        await theirs.release();
        await lock.lock();
        await give();
        expect(await isTaken()).to.equal(false);
      });

      it('works for a flow whose call on another name failed', async () => {
        const other = newLock(`${t.name}other`);
        await client.thread(() => other.lock());
        await lock.lock();
        async function finish() {
          expect(await other.tryLock()).to.equal(false);
          await lock.unlock();
        }
        await finish();
        expect(await isTaken()).to.equal(false);
      });
    });
  }

  describe('after a helper has locked, under explicit re-entry', () => {
    useLock('plain', { reentry: 'explicit' });

    it('is refused', async () => {
      const hold = await take();
      await failsWith('LOCK_NOT_HELD', lock.unlock());
      await expectToStand(hold);
    });
  });

  describe('after a helper has locked', () => {
    useLock('plain');

    const HELPERS = {
      'awaits it': async () => void (await lock.lock()),
      'returns it': async () => lock.lock(),
      'is no async function': () => lock.lock(),
      'adds .then': () => lock.lock().then(() => 'locked'),
      'adds .catch': () => lock.lock().catch(() => 'failed'),
      'adds .finally': () => lock.lock().finally(() => undefined),
      'calls a helper that calls a helper': async () => await (async () => take())(),
      'awaits more once it has the lock': async () => {
        await lock.lock();
        await sleep(1);
        await t.redis.ping();
      },
      'throws if tryLock() is refused': async () => {
        if (!(await lock.tryLock(5_000, 60_000))) throw new Error('Busy');
      },
    };
    const RETURNED = {
      'a cached promise': () => SETTLED,
      'a new promise': () => sleep(1),
      'a thenable': () => ({ then: (resolve) => setImmediate(resolve) }),
    };
    for (const [what, result] of Object.entries(RETURNED)) {
      HELPERS[`locks, and returns ${what}`] = async () => {
        await lock.lock();
        return result();
      };
      HELPERS[`awaits a helper, and returns ${what}`] = async () => {
        await take();
        return result();
      };
    }
    for (const [what, helper] of Object.entries(compileToEs2016(COMPILED_HELPERS))) {
      HELPERS[`is compiled to ES2016, and ${what}`] = () => helper(lock, sleep);
    }
    for (const [what, helper] of Object.entries(HELPERS)) {
      it(`passes to the caller of a helper that ${what}`, async () => {
        for (let round = 0; round < 2; round++) {
          await helper();
          await sleep(1);
          await failsWith('LOCK_NOT_HELD', () => elsewhere(give));
          expect(await lock.isHeldByCurrentThread()).to.equal(true);
          await give();
          expect(await isTaken()).to.equal(false);
        }
      });
    }

    const RETRIES = {
      async 'in a loop'(onRefused) {
        while (!(await lock.tryLock())) await onRefused();
      },
      async 'by calling itself'(onRefused) {
        if (await lock.tryLock()) return;
        await onRefused();
        return RETRIES['by calling itself'](onRefused);
      },
      async 'with lock()'(onRefused) {
        if (await lock.tryLock()) return;
        await onRefused();
        await onRefused();
        await lock.lock();
      },
    };
    for (const [how, retry] of Object.entries(RETRIES)) {
      it(`passes to the caller of a helper that is refused, and tries again ${how}`, async () => {
        const theirs = await elsewhere(() => t.client().getLock(t.name).lock());
        let refusals = 0;
        await retry(() => (++refusals === 2 ? theirs.release() : sleep(1)));
        expect(refusals).to.equal(2);
        await failsWith('LOCK_NOT_HELD', () => elsewhere(give));
        await lock.unlock();
        expect(await isTaken()).to.equal(false);
      });
    }

    for (const [what, takeOne] of Object.entries({
      calls: (each) => each.lock(),
      helpers: async (each) => void (await each.lock()),
    })) {
      for (const last of [0, 1]) {
        it(`passes through Promise.all of two ${what}, when number ${last + 1} ends last`, async () => {
          const locks = [lock, newLock(`${t.name}other`)];
          const theirs = await elsewhere(() => t.client().getLock(locks[last].name).lock());
          const freed = t.untilSubscribed().then(() => theirs.release());
          await Promise.all([takeOne(locks[0]), takeOne(locks[1])]);
          await freed;
          for (const each of locks) {
            await failsWith('LOCK_NOT_HELD', () => elsewhere(() => each.unlock()));
            await each.unlock();
            expect(await each.isLocked()).to.equal(false);
          }
        });
      }
    }

    it('passes between functions that are all compiled to ES2016', async () => {
      const { visit } = compileToEs2016(COMPILED_CALLER);
      const counter = `${t.name}counter`;
      await Promise.all(Array.from({ length: 10 }, () => visit(lock, t.redis, counter)));
      expect([await t.redis.get(counter), await isTaken()]).to.deep.equal(['10', false]);
    });

    it('stays with the holder, not with a callee whose own call failed, also once the hold is lost', async () => {
      const failToTake = () => take({ signal: AbortSignal.abort() }).catch(() => undefined);
      async function careless() {
        await failToTake();
        await lock.unlock();
      }
      const hold = await lock.lock();
      await failsWith('LOCK_NOT_HELD', careless());
      await expectToStand(hold);
      await t.redis.del(t.name);
      await failsWith('LOCK_LOST', hold.extend(1_000));
      await failToTake();
      await failsWith('LOCK_LOST', lock.unlock());
    });

    it('passes without the right to re-enter', async () => {
      const hold = await take();
      expect(await reenters(lock, hold)).to.equal(false);
      expect(await reenters(lock, hold, { hold })).to.equal(true);
      await give();
      expect(await isTaken()).to.equal(false);
    });

    it('passes for each name that a helper took', async () => {
      const other = newLock(`${t.name}other`);
      async function takeBoth() {
        await lock.lock();
        await other.lock();
      }
      await takeBoth();
      await other.unlock();
      await lock.unlock();
      expect(await t.keys()).to.deep.equal([]);
    });

    it('does not pass to another request that the helper wakes', async () => {
      const news = gate();
      void lock.lock().then((hold) => news.open(hold));
      // A request comes in a turn of its own, and here before Redis can have answered.
      const stray = elsewhere(async () => {
        await undefined;
        void newLock(`${t.name}other`).tryLock().catch(String);
        await news.opened;
        await lock.unlock();
      });
      await failsWith('LOCK_NOT_HELD', stray);
      await expectToStand(await news.opened);
    });

    it('does not pass to a second request that awaits the same helper', async () => {
      const taking = take();
      const stray = new Promise((resolve) => {
        elsewhere(() => setImmediate(() => resolve(taking.then(give))));
      });
      const hold = await taking;
      await failsWith('LOCK_NOT_HELD', stray);
      await expectToStand(hold);
      await give();
    });

    it("does not pass to another request that the helper's caller wakes", async () => {
      const [news, inLine] = [gate(), gate()];
      const earlier = await client.thread(() => lock.lock());
      async function announce() {
        news.open(await take());
        return inLine.opened;
      }
      void announce();
      void take().then((hold) => inLine.open(hold));
      const strayAfter = ({ opened }) =>
        elsewhere(async () => {
          await t.redis.ping();
          void newLock(`${t.name}other`).tryLock().catch(String);
          const hold = await opened;
          await failsWith('LOCK_NOT_HELD', lock.unlock());
          await expectToStand(hold);
          await hold.release();
        });
      const strays = Promise.all([strayAfter(news), strayAfter(inLine)]);
      await until(() => t.redis.exists(`${t.name}other`));
      await earlier.release();
      await strays;
    });

    it('passes to a caller that waits through a promise of its own, as compiled code does', async () => {
      await new Promise((resolve) => void take().then((hold) => resolve(hold)));
      await lock.unlock();
      expect(await isTaken()).to.equal(false);
    });

    it('does not pass to a caller that goes on without the helper, and hears of its grant', async () => {
      const granted = gate();
      void take().then((hold) => granted.open(hold));
      await undefined;
      const hold = await granted.opened;
      await failsWith('LOCK_NOT_HELD', lock.unlock());
      await expectToStand(hold);
    });

    it('does not pass while the function that locked still runs', async () => {
      const [inside, leave] = [gate(), gate()];
      async function work() {
        inside.open(await lock.lock());
        await leave.opened;
        await lock.unlock();
      }
      const working = work();
      const hold = await inside.opened;
      await failsWith('LOCK_NOT_HELD', lock.unlock());
      await expectToStand(hold);
      leave.open();
      await working;
    });

    it('serves concurrent callers of one utility class, each for itself', async () => {
      class Locks {
        async lock(key) {
          return await client.getLock(key).tryLock(30_000, 60_000);
        }
        async unlock(key) {
          await client.getLock(key).unlock();
        }
      }
      const [locks, counter] = [new Locks(), `${t.name}counter`];
      async function increment() {
        expect(await locks.lock(t.name)).to.equal(true);
        try {
          await t.redis.set(counter, Number(await t.redis.get(counter)) + 1);
        } finally {
          await locks.unlock(t.name);
        }
      }
      await Promise.all(Array.from({ length: 30 }, increment));
      expect([await t.redis.get(counter), await isTaken()]).to.deep.equal(['30', false]);
    });

    it("tells a helper's caller that its lease ran out, and leaves the next holder", async () => {
      const lapsed = await take(300);
      await aborted(lapsed.signal);
      const theirs = await elsewhere(() => client.thread(take));
      await failsWith('LOCK_LOST', give());
      await expectToStand(theirs);
    });
  });
});
