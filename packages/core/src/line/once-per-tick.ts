import { LeaseholdError, lockTimeout } from '../api/errors.js';
import { quote } from '../util/quote.js';
import type { Terms } from './terms.js';

/** However short the time that is asked for, an answer may take this long. */
export const USUAL_DELAY = 100;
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

/** The error for a lock that stayed taken. The loser of a tick must not be told to wait longer. */
export function stillTaken(name: string, { wait, minHold }: Terms, hint: string): LeaseholdError {
  if (wait > 0 || minHold === 0) return lockTimeout(name, wait, hint);
  const message =
    `${quote(name)} is taken. A call with minHold does not wait, since it would run the same ` +
    'tick again: skip this one, or give a wait if every call is to run.';
  return new LeaseholdError('LOCK_TIMEOUT', message + hint, name);
}
