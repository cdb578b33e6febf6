import { isLoss } from '../api/errors.js';
import type { ContextHold } from '../context/context-hold.js';
import type { Events } from '../context/events.js';

/** Runs `work`, then releases. Rejects with the work's error, or else if the hold was lost. */
export async function runThenRelease<T>(
  work: () => T,
  hold: Pick<ContextHold, 'release'>,
  events: Events,
): Promise<Awaited<T>> {
  let result: Awaited<T>;
  try {
    result = await work();
  } catch (error) {
    await hold
      .release()
      .catch((failure: Error) => isLoss(failure) || events.emit('error', failure));
    throw error;
  }
  try {
    await hold.release();
  } catch (failure) {
    if (isLoss(failure)) throw failure;
    // The work was done, and under the lock. Rejecting would invite the caller to do it again.
    events.emit('error', failure as Error);
  }
  return result;
}
