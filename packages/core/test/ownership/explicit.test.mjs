import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { createClient } from '@leasehold/core';
import { expect } from 'chai';
import { aborted, failsWith } from '../support/fixture.mjs';
import { anotherFlow, KINDS, reenters, useKinds } from './support/kinds.mjs';

const EXPLICIT = { reentry: 'explicit' };

describe('explicit re-entry', () => {
  const { t, open } = useKinds();

  it('is refused in any other spelling', async () => {
    for (const reentry of ['none', true, null]) {
      const error = await failsWith('INVALID_ARGUMENT', () => createClient({ reentry }));
      expect(error.message).to.include("'implicit', 'explicit'");
    }
  });

  for (const kind of KINDS) {
    describe(`of a ${kind} lock`, () => {
      let client, lock, newLock, isTaken;
      beforeEach(() => ({ client, lock, newLock, isTaken } = open(kind, EXPLICIT)));

      it('lets nothing under a withLock re-enter or unlock', () =>
        lock.withLock(async (hold) => {
          expect(lock.hold).to.equal(undefined);
          expect(await reenters(lock, hold)).to.equal(false);
          await failsWith('LOCK_NOT_HELD', lock.unlock());
          expect(hold.isValid).to.equal(true);
        }));

      it('lets the function that awaited the lock unlock, but not re-enter', async () => {
        const elsewhere = anotherFlow();
        const hold = await lock.lock();
        expect(await reenters(lock, hold)).to.equal(false);
        await failsWith('LOCK_NOT_HELD', () => elsewhere(() => lock.unlock()));
        expect(lock.hold).to.equal(hold);
        await newLock().unlock();
        expect(await isTaken()).to.equal(false);
        await failsWith('LOCK_NOT_HELD', lock.unlock());
      });

      it('lets client.thread unlock by name, but not re-enter', () =>
        client.thread(async () => {
          const hold = await (async () => await lock.lock())();
          expect(await reenters(lock, hold)).to.equal(false);
          await newLock().unlock();
          expect(await isTaken()).to.equal(false);
        }));

      it('tells an unlock() that comes after the lease', async () => {
        const hold = await lock.lock(300);
        await aborted(hold.signal);
        await failsWith('LOCK_LOST', lock.unlock());
      });

      if (kind === 'read') return;
      it('says that a wait may be on oneself, only if this client holds the lock', async () => {
        const timeOut = (target) => failsWith('LOCK_TIMEOUT', target.lock({ wait: 20 }));
        await lock.withLock(async () => {
          expect((await timeOut(lock)).message).to.match(/this very caller.*\{ hold \}/);
          expect((await timeOut(open(kind, EXPLICIT).lock)).message).not.to.include('{ hold }');
        });
      });
    });
  }

  it('says so when a writer waits for its own read lock, or a reader for its write lock', async () => {
    const pair = t.client(EXPLICIT).getReadWriteLock(t.name);
    const sides = [pair.readLock(), pair.writeLock()];
    for (const [outer, inner] of [sides, sides.toReversed()]) {
      const error = await outer.withLock(() => failsWith('LOCK_TIMEOUT', inner.lock({ wait: 20 })));
      expect(error.message).to.include('this very caller');
    }
  });

  it('holds for a group with one explicit member', async () => {
    const implicit = t.client();
    const members = [implicit.getLock(`${t.name}a`), t.client(EXPLICIT).getLock(`${t.name}b`)];
    const group = implicit.getMultiLock(...members);
    expect(await group.withLock((hold) => reenters(group, hold))).to.equal(false);
  });

  it("leaves another client's implicit re-entry alone", async () => {
    const implicit = t.client().getLock(`${t.name}implicit`);
    const { lock } = open('plain', EXPLICIT);
    await implicit.withLock(async (hold) => {
      await lock.lock();
      await lock.unlock();
      await new Promise(setImmediate);
      expect(await lock.withLock(() => reenters(implicit, hold))).to.equal(true);
    });
  });

  describe('in a process of its own', () => {
    async function report(scenario, reentry) {
      const child = t.fork(new URL('support/tracking.mjs', import.meta.url), { scenario, reentry });
      return (await once(child, 'message'))[0];
    }
    // From Node 24 on, a storage needs no promise hook.
    const storageHooksPromises = 'enabled' in new AsyncLocalStorage();

    it('uses no storage and no hook for withLock, a Hold or an election', async () => {
      expect(await report('withLock', 'explicit')).to.deep.equal([]);
      expect(await report('withLock', 'implicit')).to.include('storage');
    });

    it('hooks promises for a bare lock() only until it is released', async () => {
      const whileHeld = storageHooksPromises;
      expect(await report('bare', 'explicit')).to.deep.equal([whileHeld, false, whileHeld, false]);
    });

    it('hooks no promises after a call that failed', async () => {
      expect(await report('failed', 'explicit')).to.deep.equal({ granted: false, isHooked: false });
    });
  });
});
