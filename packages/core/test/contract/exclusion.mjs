import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith } from '../support/fixture.mjs';

const reenters = (primitive) => primitive.reenters;

export function exclusion(fixture, each) {
  each(
    'admits one holder at a time among tasks and clients',
    async ({ lockOf, untilFree }) => {
      let inside = 0;
      let most = 0;
      const task = async (lock) => {
        for (let round = 0; round < 5; round++) {
          const hold = await lock.lock({});
          most = Math.max(most, ++inside);
          await sleep(1);
          inside--;
          await hold.release();
        }
      };
      const locks = [fixture.client(), fixture.client()].map(lockOf);
      await Promise.all([...locks, ...locks, ...locks].map(task));
      expect(most).to.equal(1);
      await untilFree();
    },
    (primitive) => !primitive.sharedWithinClient,
  );

  each('refuses, one by one, twenty names that were taken in one tick', async (subject) => {
    const { primitive, name } = subject;
    // Redisson's rule would put the companion keys of the odd ones in another slot.
    const odd = ['a{b', 'a}b', 'a{}b', '{tag}a', '{tag}b'];
    const names = Array.from({ length: 20 }, (_, index) => `${name}${odd[index] ?? index}-`);
    const [holder, rival] = [fixture.client({ watchdogTimeout: 3_000 }), fixture.client()];
    for (const each of names) await primitive.prepare?.(rival, each);
    const holds = await Promise.all(names.map((each) => primitive.lockOf(holder, each).lock({})));
    // The first lease ends in this wait, so all have been renewed together.
    expect(await primitive.lockOf(rival, names[0]).tryLock({ wait: 3_100 })).to.equal(false);
    for (const each of names) {
      expect(await primitive.lockOf(rival, each).tryLock({}), each).to.equal(false);
    }
    await Promise.all(holds.map((hold) => hold.release()));
    for (const each of names)
      await (await primitive.lockOf(rival, each).lock({ wait: 5_000 })).release();
  });

  each('says busy, times out, and wakes a waiter at the release', async ({ lockOf }) => {
    const hold = await lockOf(fixture.client()).lock({ lease: 600_000 });
    const rival = lockOf(fixture.client());
    expect(await rival.tryLock({})).to.equal(false);
    const waiting = rival.lock({});
    await failsWith('LOCK_TIMEOUT', rival.lock({ wait: 50 }));
    await hold.release();
    expect((await waiting).isValid).to.equal(true);
    expect(hold.isValid).to.equal(false);
  });

  each('ends a wait with the reason of its signal, and serves the next', async ({ lockOf }) => {
    const hold = await lockOf(fixture.client()).lock({ lease: 600_000 });
    const rival = lockOf(fixture.client());
    const controller = new AbortController();
    const first = rival.lock({ signal: controller.signal }).catch((reason) => reason);
    const second = rival.lock({});
    expect(await rival.tryLock({})).to.equal(false);
    const released = hold.release();
    controller.abort('changed my mind');
    expect(await first).to.equal('changed my mind');
    await released;
    await (await second).release();
  });

  each('renews a hold that names no lease, and only that', async ({ lockOf, primitive, name }) => {
    const client = fixture.client({ watchdogTimeout: 1_500 });
    const fixedName = name.replace(/\.$/, '-fixed');
    await primitive.prepare?.(client, fixedName);
    const renewed = await lockOf(client).lock({});
    const fixed = await primitive.lockOf(client, fixedName).lock({ lease: 2_000 });
    expect((await aborted(fixed.signal)).code).to.equal('LOCK_LOST');
    expect(renewed.isValid).to.equal(true);
    expect(await lockOf(fixture.client()).tryLock({})).to.equal(false);
    await renewed.release();
  });

  each(
    'leaves an outer hold untouched by a 200 ms re-entry',
    async ({ lockOf }) => {
      const lock = lockOf(fixture.client());
      const outer = await lock.lock({ lease: 60_000 });
      const inner = await lock.lock({ lease: 200 });
      const rival = lockOf(fixture.client());
      expect(await rival.tryLock({ wait: 400 })).to.equal(false);
      await inner.release();
      expect(await rival.tryLock({})).to.equal(false);
      expect(outer.isValid).to.equal(true);
      await lock.unlock();
      expect(await rival.tryLock({ wait: 5_000 })).to.equal(true);
    },
    reenters,
  );

  each('leaves nothing behind when hundreds of short waits time out', async (subject) => {
    const hold = await subject.lockOf(fixture.client()).lock({});
    const heldKeys = await subject.keys();
    const rival = subject.lockOf(fixture.client({ responseTimeout: 20_000 }));
    const { signal } = new AbortController();
    const waits = Array.from({ length: 200 }, (_, i) => rival.tryLock({ wait: 1 + i, signal }));
    expect(new Set(await Promise.all(waits))).to.deep.equal(new Set([false]));
    await until(async () => (await subject.keys()).length === heldKeys.length);
    await hold.release();
    await subject.untilFree();
    // Only now: without client tracking, a lasting holder listens on the channel too.
    await until(async () => (await subject.channels()).length === 0);
  });
}
