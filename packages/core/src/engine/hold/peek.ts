import type { ContextHold } from '../../context/context-hold.js';
import type { HeldLease } from './held-lease.js';
import { HoldEntry } from './hold-entry.js';
import type { HoldSet } from './hold-set.js';

/** What a hold rests on. */
export interface Footing {
  /** Until when it is valid, on the lease clock. */
  readonly validUntil: number;
  /** Its leases, or its members', that have not ended. */
  readonly leases: readonly HeldLease[];
}

/** Unlike `check()`, this does not read the clock, and so never announces a loss. */
export function peek(hold: ContextHold): Footing {
  if (hold instanceof HoldEntry) {
    const { lease } = hold;
    const stands = lease.watched && !hold['released'];
    return { validUntil: stands ? lease.deadline : -Infinity, leases: stands ? [lease] : [] };
  }
  const set = hold as HoldSet;
  if (set['released'] || set.signal.aborted) return { validUntil: -Infinity, leases: [] };
  const members = set.members.map(peek).sort((a, b) => b.validUntil - a.validUntil);
  return {
    validUntil: members[set['group'].needed - 1]?.validUntil ?? -Infinity,
    leases: members.flatMap(({ leases }) => leases),
  };
}
