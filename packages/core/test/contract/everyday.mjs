import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith } from '../support/fixture.mjs';
import { primitives } from './primitives.mjs';

// So long that only a release, never the TTL, can end a hold within a test.
const lease = 600_000;

/** Running if free, limiting waiters and counting them. It needs no faults, so it runs on the mock too. */
export function everyday(fixture) {
  /** Each way to run a function alone under a name, as `run(client, fn, options)` and `tryRun`. */
  function* subjects() {
    for (const [index, { title, lockOf, reenters }] of primitives.entries()) {
      if (!reenters) continue;
      const lock = (client) => lockOf(client, `${fixture.name}${index}.`);
      yield {
        title,
        run: (client, ...args) => lock(client).withLock(...args),
        tryRun: (client, ...args) => lock(client).tryWithLock(...args),
      };
    }
    const pool = (client) => client.getPermitExpirableSemaphore(fixture.name, { permits: 1 });
    yield {
      title: 'permit',
      run: (client, ...args) => pool(client).withPermit(...args),
      tryRun: (client, ...args) => pool(client).tryWithPermit(...args),
    };
  }

  /** Resolves with what ends the hold, once it is granted. */
  const occupy = (run, client) =>
    new Promise((resolve, reject) => {
      const work = () => new Promise((finish) => resolve(() => (finish(), done)));
      const done = run(client, work, { lease });
      done.catch(reject);
    });

  it('runs a function if its lock is free, and else skips it', async () => {
    const [ours, theirs] = [fixture.client(), fixture.client()];
    for (const { title, run, tryRun } of subjects()) {
      const finish = await occupy(run, theirs);
      expect(await tryRun(ours, () => expect.fail(title)), title).to.eql({ ran: false });
      const waiting = tryRun(ours, async (hold) => hold.isValid, { wait: 30_000 });
      await finish();
      expect(await waiting, title).to.eql({ ran: true, value: true });
      expect(await tryRun(theirs, () => undefined), title).to.eql({ ran: true, value: undefined });
    }
  });

  it('refuses a waiter too many at once, and takes another when one has gone', async () => {
    const [ours, theirs] = [fixture.client(), fixture.client()];
    for (const { title, run } of subjects()) {
      const finish = await occupy(run, theirs);
      const stop = new AbortController();
      const options = { maxWaiters: 2 };
      const leaver = run(ours, () => 0, { signal: stop.signal }).catch(() => 'left');
      const first = run(ours, () => 1, options);
      await failsWith(
        'TOO_MANY_WAITERS',
        run(ours, () => expect.fail(title), options),
      );
      stop.abort();
      expect(await leaver, title).to.equal('left');
      const second = run(ours, () => 2, options);
      await finish();
      expect(await Promise.all([first, second]), title).to.eql([1, 2]);
      await until(() => ours.stats().waiting === 0);
    }
  });

  it('counts holds and waits', async () => {
    const client = fixture.client();
    const nothing = { held: 0, waiting: 0, oldestHold: 0, oldestWait: 0 };
    expect(client.stats()).to.eql(nothing);
    const lock = client.getLock(fixture.name);
    const finish = await occupy((_, ...args) => lock.withLock(...args), client);
    const waits = [lock.withLock(() => 1), lock.withLock(() => 2)];
    expect(client.stats()).to.include({ held: 1, waiting: 2 });
    await finish();
    await Promise.all(waits);
    expect(client.stats()).to.eql(nothing);
  });
}
