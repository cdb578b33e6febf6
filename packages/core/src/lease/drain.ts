import type { ContextHold } from '../context/context-hold.js';
import { holdsAny } from '../context/context.js';
import type { Waits } from '../line/waits.js';
import { HoldEntry } from './hold-entry.js';
import type { LeaseKeeper } from './lease-keeper.js';

/**
 * The time after `close()` in which holders finish, and may take what more they need to. Resolves
 * once nothing is held or unreleased, or after `duration`.
 */
export async function drain(
  { calls, unreleased }: Waits,
  keeper: LeaseKeeper,
  isExplicit: boolean,
  duration: number,
): Promise<void> {
  const { timers } = calls;
  const { held } = keeper;
  const first = [...held.leases];
  const isOurs = (hold: ContextHold): boolean =>
    hold instanceof HoldEntry && hold.lease.agent === keeper && hold.lease.watched;
  calls.turnAway(({ caller }, lockId) => {
    if (holdsAny(caller, isOurs)) return true;
    // Under explicit re-entry nothing says who a caller is. One that wants what is held is no holder.
    if (!isExplicit || (lockId !== undefined && held.has(lockId))) return false;
    while (first.at(-1)?.watched === false) first.pop();
    return first.length > 0 || unreleased.nextEnd() !== undefined;
  });
  calls.draining.abort();

  let wake: (() => void) | undefined;
  const onReturned = (): void => wake?.();
  unreleased.onReturned = onReturned;
  held.observers.push({ onNothingHeld: onReturned });
  for (const end = timers.now() + duration; timers.now() < end;) {
    const next = held.count > 0 ? end : unreleased.nextEnd();
    if (next === undefined) return;
    const timer = timers.after(Math.min(next, end) - timers.now(), onReturned);
    await new Promise<void>((resolve) => (wake = resolve));
    timers.cancel(timer);
  }
}
