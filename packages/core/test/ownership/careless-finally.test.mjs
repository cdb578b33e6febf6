import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { FORMS } from './support/forms.mjs';
import { useKinds } from './support/kinds.mjs';

const BRIEFLY = { wait: 10 };
const LEFT_WAITING = 'a Promise.race that leaves the call waiting';

// Each fails to get the lock, in a way that keeps the failed call from the function that unlocks.
const ATTEMPTS = {
  async 'a helper that awaits before it locks'({ lock }) {
    await sleep(1);
    await lock.lock(BRIEFLY);
  },
  'a multi-lock': ({ client, lock }) =>
    client.getMultiLock(lock, client.getLock(`${lock.name}other`)).lock(BRIEFLY),
  withLock: ({ lock }) => lock.withLock(() => undefined, BRIEFLY),
  'Promise.all': ({ lock }) => Promise.all([lock.lock(BRIEFLY)]),
  'a Promise.race that the call ends': ({ lock }) =>
    Promise.race([lock.lock(BRIEFLY), new Promise(() => undefined)]),
  [LEFT_WAITING]: ({ lock, signal }) =>
    Promise.race([lock.lock({ signal }), sleep(10).then(() => Promise.reject(new Error('Late')))]),
};

describe('a job that starts under a hold, fails to lock, and unlocks in its finally', () => {
  const { t, open } = useKinds();

  for (const [how, form] of Object.entries(FORMS)) {
    for (const [what, attempt] of Object.entries(ATTEMPTS)) {
      it(`frees nothing of ${how}, after ${what}`, async () => {
        const { client, lock, isTaken } = open('plain');
        const ending = new AbortController();
        const story = [];
        async function job() {
          try {
            await attempt({ client, lock, signal: ending.signal });
          } catch {
            story.push('refused');
          } finally {
            story.push(await lock.unlock().catch(({ code }) => code));
          }
        }
        let owner;
        await form(lock, async (hold) => {
          ({ owner } = hold);
          await new Promise((resolve) => setImmediate(() => job().then(() => resolve())));
          ending.abort();
          expect(story).to.deep.equal(['refused', 'LOCK_NOT_HELD']);
          expect([hold.isValid, await t.redis.hgetall(t.name)]).to.deep.equal([
            true,
            { [hold.owner]: '1' },
          ]);
        });
        expect(await t.redis.hexists(t.name, owner)).to.equal(0);
        // A call that is aborted as it joins the line can be granted the lock, and then gives it back.
        if (what === LEFT_WAITING) await until(async () => !(await isTaken()));
        expect(await isTaken()).to.equal(false);
      });
    }
  }

  it('leaves the right to unlock with a helper that the holder awaits, and takes it from a timer', async () => {
    const { lock, isTaken } = open('plain');
    const inTimer = (job) =>
      new Promise((resolve) => setImmediate(() => job().then((value) => resolve(value))));
    async function give() {
      await sleep(1);
      await lock.unlock();
    }
    await lock.lock();
    expect(await inTimer(() => lock.tryLock())).to.equal(false);
    expect(await inTimer(() => give().catch(({ code }) => code))).to.equal('LOCK_NOT_HELD');
    await give();
    expect(await isTaken()).to.equal(false);
  });
});
