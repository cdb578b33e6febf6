import type { Hold } from '@leasehold/core';
import type { ContextHold } from '@leasehold/core/dist/context/context-hold.js';
import type { HeldLease } from '@leasehold/core/dist/lease/held-lease.js';
import { HoldEntry } from '@leasehold/core/dist/lease/hold-entry.js';
import type { HoldSet } from '@leasehold/core/dist/lease/hold-set.js';
import { HoldHandle } from '@leasehold/core/dist/lock/hold-handle.js';
import { trustedUntil } from '@leasehold/watchdog';

/** What a hold rests on. */
export interface HoldSnapshot {
  /** Until when it is valid, on the lease clock. */
  readonly validUntil: number;
  /** Its leases, or its members', that have not ended, and until when each is trusted. */
  readonly leases: readonly { readonly lease: HeldLease; readonly validUntil: number }[];
}

const ENDED: HoldSnapshot = { validUntil: -Infinity, leases: [] };

/** What the watchdog would make of the lease, its worker's renewals and its `maxHold`. */
function endOf({ deadline, cover, staleBefore, limit }: HeldLease, duration: number): number {
  const renewedAt = cover?.renewedAt ?? -Infinity;
  const covered = renewedAt < staleBefore ? -Infinity : trustedUntil(renewedAt, duration);
  return Math.min(Math.max(deadline, covered), limit);
}

function peek(hold: ContextHold): HoldSnapshot {
  if (hold instanceof HoldEntry) {
    const { lease } = hold;
    if (!lease.watched || hold['released']) return ENDED;
    const validUntil = endOf(lease, hold.levels.keeper.watchdog.duration);
    return { validUntil, leases: [{ lease, validUntil }] };
  }
  const set = hold as HoldSet;
  if (set['released'] || set.signal.aborted) return ENDED;
  const members = set.members.map(peek).sort((a, b) => b.validUntil - a.validUntil);
  return {
    validUntil: members[set.needed - 1]?.validUntil ?? -Infinity,
    leases: members.flatMap(({ leases }) => leases),
  };
}

/** Unlike `isValid` and `signal`, this changes nothing, and so never announces a loss. */
export function snapshotOf(hold: Hold): HoldSnapshot {
  return peek(HoldHandle.entryOf(hold) as ContextHold);
}
