import type { ClientStats } from '../api/stats.js';
import type { Holds } from '../lease/holds.js';

/** It counts when it is asked, so that no lock call pays for it. */
export function statsOf({ keeper, calls, clock }: Holds): ClientStats {
  const now = clock.now();
  const { leases } = keeper.held;
  const waiting = calls.waiters.waiting();
  let [heldSince, waitingSince] = [now, now];
  for (const { primitive, startedAt } of leases) {
    if (!primitive.isElection) heldSince = Math.min(heldSince, startedAt);
  }
  for (const { resource, terms } of waiting) {
    if (!resource.isElection) waitingSince = Math.min(waitingSince, terms.startedAt);
  }
  return {
    held: leases.length,
    waiting: waiting.length,
    oldestHold: Math.ceil(now - heldSince),
    oldestWait: Math.ceil(now - waitingSince),
  };
}
