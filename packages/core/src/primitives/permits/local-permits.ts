import { trustedUntil } from '@leasehold/watchdog';
import type { HoldEvent } from '../../api/events.js';
import type { Events } from '../../context/events.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import { ChurnMap } from '../../util/churn-map.js';
import type { PermitClaim, PermitPool } from './permit-claim.js';
import { splitIds } from './permit-ids.js';

export function claimOf(entry: HoldEntry): PermitClaim {
  return entry.lease.primitive as PermitClaim;
}

/** The permits that one client's watchdog looks after, by id, whichever object acquired them. */
export class LocalPermits {
  private readonly entries = new ChurnMap<string, HoldEntry>();

  constructor(events: Events) {
    const onLost = ({ kind, owner }: HoldEvent): void => {
      if (kind === 'permit') this.forget(splitIds(owner));
    };
    events.add('lost', onLost, false);
  }

  /** Returns the entry's ids. */
  add(entry: HoldEntry): string[] {
    const ids = splitIds(entry.owner);
    for (const id of ids) this.entries.set(id, entry);
    return ids;
  }

  find(pool: PermitPool, id: string): HoldEntry | undefined {
    const entry = this.entries.get(id);
    return entry?.lockId === pool.lockId && entry.check() ? entry : undefined;
  }

  forget(ids: readonly string[]): void {
    for (const id of ids) this.entries.delete(id);
  }

  /** Stops looking after permits. With the last of its call, a hold ends. */
  drop(pool: PermitPool, ids: readonly string[]): void {
    const changed = new Set<HoldEntry>();
    for (const id of ids) {
      const entry = this.find(pool, id);
      if (entry === undefined) continue;
      this.entries.delete(id);
      claimOf(entry).drop(entry.owner, id);
      changed.add(entry);
    }
    // Once for each hold, since its renewal names every permit that is left.
    for (const entry of changed) {
      // It has nothing left to free, so a failure is of no consequence.
      if (claimOf(entry).size === 0) entry.release().catch(() => undefined);
      else entry.levels.applyBounds();
    }
  }

  /**
   * Prepares for a request that gives a permit a fixed lease, which may be shorter than the one its
   * holder trusts. Returns what to call with the outcome.
   */
  retime(pool: PermitPool, id: string, lease: number): ((wasSet: boolean) => void) | undefined {
    const entry = this.find(pool, id);
    if (entry === undefined) return undefined;
    const { size, isOneHold } = claimOf(entry);
    if (size > 1 && !isOneHold) return void this.drop(pool, [id]);

    const { lease: held, keeper } = entry.levels;
    const { watchdog } = keeper;
    const others = (claimOf(entry).retimings ??= new Set());
    const asked = trustedUntil(watchdog.clock.leaseNow(), lease);
    const retiming = { asked, sure: asked };
    for (const other of others) {
      other.sure = Math.min(other.sure, asked);
      retiming.sure = Math.min(retiming.sure, other.asked);
    }
    others.add(retiming);
    // A renewal or extension that overlaps this request may run before it.
    held.staleBefore = Infinity;
    held.deadline = Math.min(held.deadline, asked);
    watchdog.setRenewed(held, held.renewed && size > 1);
    if (!held.renewed) entry.levels.applyBounds();

    return (wasSet) => {
      others.delete(retiming);
      if (others.size === 0) held.staleBefore = watchdog.clock.leaseNow();
      if (!wasSet || size > 1 || !entry.levels.check()) return;
      held.deadline = Math.max(held.deadline, retiming.sure);
      watchdog.setRenewed(held, false);
    };
  }
}
