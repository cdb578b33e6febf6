import type { Terms } from './terms.js';

// However short the time that is asked for, an answer may take this long.
const USUAL_DELAY = 100;
// A fixed lease has other uses too, and a first connection can take most of a second.
const USUAL_DELAY_FOR_A_LEASE = 1_000;

/**
 * How long after its deadline a call may still be granted. A job runs once per tick by keeping the
 * lock, through `minHold` or through a lease that it does not wait for. A call that is delayed past
 * that would run the tick again. Half of the time is left for the difference between callers' clocks.
 */
export function tickTolerance({ leastTtl, wait, lease }: Terms): number {
  if (leastTtl > 0) return Math.max(leastTtl / 2, USUAL_DELAY);
  return wait === 0 && lease > 0 ? Math.max(lease / 2, USUAL_DELAY_FOR_A_LEASE) : Infinity;
}
