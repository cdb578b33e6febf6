import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { failsWith } from '../support/fixture.mjs';
import { FORMS, ownerOf } from './support/forms.mjs';
import { KINDS, reenters, useKinds } from './support/kinds.mjs';
import { AWAITED } from './support/nestings.mjs';

/** Only a call that fails to re-enter waits for this long. */
const PATIENTLY = { wait: 8_000 };

describe('a call that the holder awaits', () => {
  const { t, open } = useKinds();

  async function expectToReenter(nest, outer, kind = 'plain') {
    const { lock, newLock, isTaken } = open(kind);
    for (const [how, inner] of Object.entries(FORMS)) {
      const call = () => inner(newLock(), ownerOf, PATIENTLY);
      await outer(lock, async ({ owner }) => expect(await nest(call), how).to.equal(owner));
      expect(await isTaken()).to.equal(false);
    }
  }

  for (const [how, outer] of Object.entries(FORMS)) {
    describe(`under ${how}`, () => {
      for (const [what, nest] of Object.entries(AWAITED)) {
        it(`re-enters through ${what}`, () => expectToReenter(nest, outer));
      }

      for (const kind of KINDS.filter((each) => each !== 'plain')) {
        it(`re-enters a ${kind} lock`, async () => {
          for (const what of ['a direct call', 'a loop', '.then', 'Promise.all']) {
            await expectToReenter(AWAITED[what], outer, kind);
          }
        });
      }

      it('re-enters with no time to wait', async () => {
        const { lock } = open('plain');
        const inTime = ['a direct call', 'a returned promise', '.then', 'a chain behind the call'];
        for (const what of [...inTime, 'Promise.race']) {
          for (const inner of Object.values(FORMS)) {
            const call = () => inner(lock, ownerOf, { wait: 0 });
            await outer(lock, async ({ owner }) => {
              expect(await AWAITED[what](call), what).to.equal(owner);
            });
          }
        }
      });

      it('re-enters in a recursion that mixes the forms and another name', async () => {
        const { lock, newLock } = open('plain');
        const forms = Object.values(FORMS);
        const descend = (depth) =>
          forms[depth % 3](
            depth % 4 === 0 ? newLock(`${t.name}other`) : lock,
            () => (depth === 0 ? t.redis.hvals(t.name) : descend(depth - 1)),
            PATIENTLY,
          );
        expect(await outer(lock, () => descend(12))).to.deep.equal(['10']);
        expect(await t.keys()).to.deep.equal([]);
      });

      it('reads under its write lock, and is refused the write lock under its read lock', async () => {
        const pair = t.client().getReadWriteLock(t.name);
        const [read, write] = [pair.readLock(), pair.writeLock()];
        const later = (lock) => sleep(1).then(() => lock.withLock(() => 'granted', PATIENTLY));
        expect(await outer(write, () => later(read))).to.equal('granted');
        await outer(read, () => failsWith('LOCK_ALREADY_HELD', later(write)));
      });

      it('re-enters a member under its group, and a group under its member', async () => {
        const { client, lock: group } = open('multi');
        const member = client.getLock(`${t.name}b`);
        const count = () => t.redis.hvals(member.name);
        for (const [first, second] of [
          [group, member],
          [member, group],
        ]) {
          expect(await outer(first, () => outer(second, count, PATIENTLY))).to.deep.equal(['2']);
        }
      });

      it('re-enters once the holder comes to await it, long after it began to wait', async () => {
        const { lock } = open('plain');
        await outer(lock, async ({ owner }) => {
          const pending = lock.withLock(ownerOf, PATIENTLY);
          await sleep(300);
          expect(await pending).to.equal(owner);
        });
      });
    });
  }

  it('re-enters from the very function that locked, whatever that awaits in between', async () => {
    const { lock } = open('plain');
    const [earlier, settled] = [sleep(30), Promise.resolve()];
    const thenable = { then: (resolve) => setImmediate(resolve) };
    class Subclass extends Promise {}
    const { owner } = await lock.lock();
    for (const awaited of [undefined, 7, settled, earlier, thenable, Subclass.resolve()]) {
      await awaited;
      expect(await lock.tryLock(), String(awaited)).to.equal(true);
      await awaited;
      expect(await lock.withLock(ownerOf, PATIENTLY)).to.equal(owner);
    }
    expect(await t.redis.hvals(t.name)).to.deep.equal(['7']);
  });

  it('re-enters in the callback of lock().then()', async () => {
    const { lock, isTaken } = open('plain');
    await lock.lock().then(async ({ owner }) => {
      await sleep(1);
      expect(await lock.withLock(ownerOf, PATIENTLY)).to.equal(owner);
      await lock.unlock();
    });
    expect(await isTaken()).to.equal(false);
  });

  for (const [call, take] of Object.entries({
    'lock()': (lock) => lock.lock().catch((error) => Promise.reject(error)),
    'tryLock()': (lock) => lock.tryLock().catch(() => false),
  })) {
    it(`re-enters from a function that awaited ${call}.catch()`, async () => {
      const { lock, isTaken } = open('plain');
      await take(lock);
      expect(await reenters(lock, lock.hold)).to.equal(true);
      await lock.unlock();
      expect(await isTaken()).to.equal(false);
    });
  }

  it('re-enters in an async generator that holds the lock', async () => {
    const { lock, isTaken } = open('plain');
    async function* owners() {
      const { owner } = await lock.lock();
      const nested = await lock.withLock(ownerOf, PATIENTLY);
      await lock.unlock();
      yield [owner, nested];
    }
    const [owner, nested] = (await owners().next()).value;
    expect([nested, await isTaken()]).to.deep.equal([owner, false]);
  });

  it("re-enters a leader's hold", async () => {
    const { client, lock } = open('plain');
    await client.getLeaderElection(t.name).run(async ({ owner }) => {
      expect(await lock.withLock(ownerOf, PATIENTLY)).to.equal(owner);
    });
  });
});
