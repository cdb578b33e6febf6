import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, blockFor, failsWith } from '../support/fixture.mjs';

const child = new URL('../children/holder.mjs', import.meta.url);
const reenters = (primitive) => primitive.reenters;

export function losses(fixture, each) {
  each('keeps a hold through an outage shorter than its lease', async ({ lockOf }) => {
    const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 3_600 });
    const lost = [];
    client.on('lost', (event) => lost.push(event));
    const hold = await lockOf(client).lock({});
    const rival = lockOf(fixture.client());
    proxy.goDown();
    // The first renewal falls in the outage, and the first lease ends in the wait after it.
    expect(await rival.tryLock({ wait: 1_400 })).to.equal(false);
    proxy.restore();
    expect(await rival.tryLock({ wait: 2_400 })).to.equal(false);
    expect(hold.isValid).to.equal(true);
    expect(lost).to.deep.equal([]);
  });

  each(
    'aborts the signal before anyone else is granted, if traffic is dropped',
    async (subject) => {
      const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 1_500 });
      const { signal } = await subject.lockOf(client).lock({});
      proxy.silence();
      await subject.lockOf(fixture.client()).lock({});
      expect(signal.reason?.code).to.equal('LOCK_LOST');
    },
  );

  each(
    'is invalid on the line after the event loop was blocked past the lease, with maxStall 0',
    async (subject) => {
      const hold = await subject
        .lockOf(fixture.client({ watchdogTimeout: 1_500, maxStall: 0 }))
        .lock({});
      await subject.together(() => {
        blockFor(1_600);
      });
      expect(hold.isValid).to.equal(false);
      const error = await failsWith('LOCK_LOST', hold.release());
      expect(`${error.message} ${error.cause?.message}`).to.match(/timer ran \d+ ms late/);
    },
  );

  each('loses a hold at the next renewal when its key is deleted', async (subject) => {
    const client = fixture.client({ watchdogTimeout: 2_400 });
    const lost = new Promise((resolve) => client.once('lost', resolve));
    const hold = await subject.lockOf(client).lock({});
    await subject.untilTaken();
    await until(async () => (await subject.deleteKeys()).length === 0);
    expect((await lost).error.message).to.include('no longer has it');
    expect((await aborted(hold.signal)).code).to.equal('LOCK_LOST');
    expect(await subject.keys()).to.deep.equal([]);
  });

  each(
    'refuses nested code a fresh grant after its hold was lost',
    async ({ lockOf, deleteKeys }) => {
      const client = fixture.client({ watchdogTimeout: 1_500 });
      const rival = lockOf(fixture.client());
      let nested;
      const work = async ({ signal }) => {
        await until(async () => (await deleteKeys()).length === 0);
        await aborted(signal);
        await rival.withLock(() => 'written');
        nested = await failsWith('LOCK_LOST', lockOf(client).lock({}));
      };
      await failsWith('LOCK_LOST', lockOf(client).withLock(work));
      expect(nested).to.be.an('error');
    },
    reenters,
  );

  each(
    "never lets a late release touch the next holder's lock",
    async ({ lockOf }) => {
      const client = fixture.client();
      const lock = lockOf(client);
      const stale = await client.thread(() => lock.lock({ lease: 1_000 }).then((hold) => hold));
      const next = await lock.lock({});
      await failsWith('LOCK_LOST', stale.release());
      expect(await lockOf(fixture.client()).tryLock({ wait: 50 })).to.equal(false);
      await next.release();
    },
    (primitive) => !primitive.sharedWithinClient,
  );

  each(
    'throws LOCK_LOST from a late unlock() on an object that the next holder shares',
    async ({ lockOf }) => {
      const lock = lockOf(fixture.client());
      let first, next;
      const runFirst = async () => {
        first = await lock.lock({ lease: 1_000 });
        await until(() => next);
        await failsWith('LOCK_LOST', lock.unlock());
      };
      const runNext = async () => {
        await until(() => first);
        next = await lock.lock({});
      };
      await Promise.all([runFirst(), runNext()]);
      expect(await lockOf(fixture.client()).tryLock({ wait: 50 })).to.equal(false);
      await next.release();
    },
    (primitive) => primitive.reenters && !primitive.sharedWithinClient,
  );

  for (const fault of ['goDown', 'silence']) {
    each(`fails tryLock(200) on time and acquires nothing later (${fault})`, async (subject) => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_000 });
      const acquired = [];
      client.on('acquired', (event) => acquired.push(event));
      proxy[fault]();
      const attempt = subject.lockOf(client).tryLock({ wait: 200, lease: 600_000 });
      // A timer, not the clock: on a busy machine both are late together.
      const overdue = sleep(1_200).then(() => sleep(50, 'overdue'));
      await failsWith('REDIS_UNAVAILABLE', Promise.race([attempt, overdue]));
      proxy.restore();
      await fixture.untilReachable(client);
      await subject.untilFree();
      expect(acquired).to.deep.equal([]);
    });
  }

  each('rides out an outage that ends within the wait', async ({ lockOf }) => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_000 });
    proxy.goDown();
    const waiting = lockOf(client).lock({ wait: 30_000 });
    await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).isLocked());
    proxy.restore();
    expect((await waiting).isValid).to.equal(true);
  });

  each("lets a waiter in within 100 ms of a killed holder's TTL", async (subject) => {
    const waiter = subject.lockOf(fixture.client());
    const { holder, leaseEnd } = await subject.together(async () => {
      const holder = fixture.fork(child, { lease: 2_500 });
      const [heldAt] = await once(holder, 'message');
      return { holder, leaseEnd: heldAt + 2_500 };
    });
    expect(await waiter.tryLock({})).to.equal(false);
    const granted = waiter.lock({}).then(() => 'granted');
    await subject.together(() => holder.kill('SIGKILL') && once(holder, 'exit'));
    // The control takes timers and round trips too, so that a busy machine delays both alike.
    const overdue = sleep(leaseEnd - Date.now()).then(async () => {
      for (let step = 0; step < 10; step++) await sleep(10).then(() => fixture.redis.ping());
      return 'overdue';
    });
    expect(await Promise.race([granted, overdue])).to.equal('granted');
    await overdue;
  });
}
