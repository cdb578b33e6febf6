// A task outlasts its lease because the watchdog renews it, and stops as soon as its hold is lost.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Hold, LeaseholdError } from 'leasehold';
import { runExample } from './support/stage.js';

// The default is 30 s. A short lease makes a short example.
const LEASE = 1_500;
const PAGES = 100;

runExample(async (stage) => {
  const lock = stage.newClient({ watchdogTimeout: LEASE }).getLock('export');
  let pagesDone = 0;

  async function exportPages({ signal }: Hold): Promise<void> {
    for (; pagesDone < PAGES; pagesDone++) {
      // Hand the signal to whatever takes one, and check it before each write.
      await sleep(200, undefined, { signal });
      signal.throwIfAborted();
      await stage.redis.rpush('pages', pagesDone);
    }
  }

  async function task(): Promise<void> {
    try {
      await lock.withLock(exportPages);
      console.log('Exported every page');
    } catch (error) {
      // Node's own functions wrap the signal's reason in an AbortError.
      const reason = error instanceof Error && error.name === 'AbortError' ? error.cause : error;
      if (!(reason instanceof LeaseholdError) || reason.code !== 'LOCK_LOST') throw error;
      console.log(`Stopped after ${pagesDone} of ${PAGES} pages: ${reason.code}`);
    }
  }

  async function operator(): Promise<void> {
    const sameLock = stage.client.getLock('export');
    await sleep(2 * LEASE);
    console.log(`Two leases later, the lock is ${(await sameLock.isLocked()) ? 'held' : 'free'}`);
    console.log('An operator forces it open');
    await sameLock.forceUnlock();
  }

  await Promise.all([task(), operator()]);
});
