import { isLoss } from '../api/errors.js';
import type { ContextHold } from '../context/context-hold.js';
import { runWithHold } from '../context/context.js';
import type { Events } from '../context/events.js';

/** Runs `work` as the holder, then releases. Rejects with its error, or else if the hold was lost. */
export function runThenRelease<T>(
  work: () => T,
  hold: ContextHold,
  isExplicit: boolean,
  events: Events,
  releaser: Pick<ContextHold, 'release'> = hold,
): Promise<Awaited<T>> {
  // A function of this hold's own, by which await-chain.ts tells what the holder awaits.
  const marker = async (): Promise<Awaited<T>> => {
    let result: Awaited<T>;
    try {
      result = await (isExplicit ? work() : runWithHold(hold, work));
    } catch (error) {
      await releaser
        .release()
        .catch((failure: Error) => isLoss(failure) || events.emit('error', failure));
      throw error;
    }
    try {
      await releaser.release();
    } catch (failure) {
      if (isLoss(failure)) throw failure;
      // The work was done, and under the lock. Rejecting would invite the caller to do it again.
      events.emit('error', failure as Error);
    }
    return result;
  };
  hold.setHolder({ marker, isRunning: true });
  return marker();
}
