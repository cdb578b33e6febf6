// The watchdog keeps a lock through work that blocks the event loop, `maxHold` takes it from work
// that hangs, and `note` tells whoever is kept out what it is held for.
import { once } from 'node:events';
import { LeaseholdError } from 'leasehold';
import { runExample } from './support/stage.js';

// The default is 30 s. A short lease makes a short example.
const LEASE = 1_500;

function compute(milliseconds: number): void {
  const end = performance.now() + milliseconds;
  while (performance.now() < end);
}

function messageOf(error: unknown): string {
  if (error instanceof LeaseholdError) return `${error.code}: ${error.message}`;
  throw error;
}

runExample(async (stage) => {
  const lock = stage.newClient({ watchdogTimeout: LEASE }).getLock('report');
  const rival = stage.client.getLock('report');

  await lock.withLock((hold) => {
    compute(1.5 * LEASE);
    console.log(
      `After a stall longer than its lease, the hold is ${hold.isValid ? 'valid' : 'lost'}`,
    );
  });

  // This task hangs: it never releases.
  const hung = await lock.lock({ maxHold: 3_000, note: 'report 42' });
  const aborted = once(hung.signal, 'abort');
  console.log(`A rival hears ${await rival.withLock(String, { wait: 1_300 }).catch(messageOf)}`);
  await rival.withLock(async () => {
    await aborted;
    console.log(`The hung task hears ${messageOf(hung.signal.reason)}`);
    console.log('The rival has the lock');
  });
});
