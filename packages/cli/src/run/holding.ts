// Takes a name for a command: as a lock, or with `--permits` as a semaphore. The library's own
// `maxHold` is not used, because it frees the name while the command may still be running.
import type { Client, Hold } from '@leasehold/core';
import { EXIT, Failure, hasCode } from '../failure.js';
import { showName } from '../output.js';
import { leftOf, outlasting } from './start-up.js';

export interface HoldingOptions {
  readonly wait: number;
  readonly permits?: number;
  readonly minHold?: number;
  readonly note?: string;
}

const SAME_KIND = 'Give --permits to every run of a name, or to none.';

/** Redis would grant the lock beside the permits, and their holders would lose them. */
async function refuseIfPermitsAreHeld(client: Client, name: string): Promise<void> {
  const semaphore = client.getPermitExpirableSemaphore(name);
  const held = await semaphore.acquiredPermits().catch((error: unknown) => {
    // The lock is held, or this user may only take locks. The attempt has the answer to both.
    if (hasCode(error, 'KEY_CONFLICT') || hasCode(error, 'REDIS_REFUSED')) return 0;
    throw error;
  });
  if (held === 0) return;
  throw new Failure(EXIT.notALock, `${showName(name)} is in use for permits. ${SAME_KIND}`);
}

/** The library would take it for a stored size, and count it down. It may be the application's data. */
async function refuseIfNumber(client: Client, name: string): Promise<void> {
  if (!(await client.getSemaphore(name).isExists())) return;
  throw new Failure(
    EXIT.notALock,
    `${showName(name)} is a key that holds a number, and was left alone.`,
  );
}

export async function whileHolding(
  client: Client,
  name: string,
  work: (hold: Hold) => Promise<number>,
  { wait, permits, minHold, note }: HoldingOptions,
  signal: AbortSignal,
): Promise<number> {
  if (permits === undefined) {
    await outlasting(wait, () => refuseIfPermitsAreHeld(client, name), signal);
    return client.getLock(name).withLock(work, { wait: leftOf(wait), minHold, note, signal });
  }
  try {
    await outlasting(wait, () => refuseIfNumber(client, name), signal);
    const semaphore = client.getPermitExpirableSemaphore(name, { permits });
    return await semaphore.withPermit(work, { wait: leftOf(wait), note, signal });
  } catch (error) {
    if (!hasCode(error, 'KEY_CONFLICT')) throw error;
    const message = `${showName(name)} is in use as a lock, or for other data. ${SAME_KIND}`;
    throw new Failure(EXIT.notALock, message);
  }
}
