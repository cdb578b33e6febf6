import { type Deployment, EPOCH } from '../redis/deployment.js';
import type { Request } from '../redis/request.js';
import type { Store } from '../redis/store.js';
import type { Format } from './formats.js';

/** What the primary says that one owner has. Times are the loop's. */
export interface Claim {
  readonly since: number;
  readonly endsAt: number;
  /** The request that last set its end, and when that ran. Absent if a loss of data did. */
  readonly setBy: { readonly request: Request; readonly at: number } | undefined;
}

export interface Traits {
  readonly format: Format;
  /** How much of it there is. A hold's weight says how much that takes. */
  readonly capacity: number;
  /** Whether its waiters are meant to poll. */
  readonly polls?: boolean;
  /** Whether its line is strict: nobody may pass a place, and waiters refresh theirs each second. */
  readonly isStrict?: boolean;
  /** Whether every waiter has a place, and is served in order of arrival. */
  readonly isFair?: boolean;
  /** Whether a local waiter may follow a holder in the same request. */
  readonly handsOver?: boolean;
  /** Until when, from the start, all its users want it without a pause and nothing is wrong. */
  readonly steadyUntil?: number;
}

/** One name on one deployment, as Redis has it. */
export class Resource {
  claims: ReadonlyMap<string, Claim> = new Map();
  /** Owners that lost their claim in a way that the guarantees allow, and when it was to end. */
  readonly excused = new Map<string, number>();
  /**
   * The excused owners that no replica could have saved: the lock was forced open, or all data
   * went.
   */
  readonly voided = new Set<string>();
  /** The excused owners that a restart or a failover has taken away altogether. */
  readonly dropped = new Set<string>();

  constructor(
    readonly name: string,
    readonly deployment: Deployment,
    readonly traits: Traits,
  ) {}

  endsIn(store: Store): Map<string, number> {
    const owners = this.traits.format.ownersIn(store, this.name);
    return new Map(owners.map(([owner, end]) => [owner, end - EPOCH]));
  }

  /** When an owner's claim ends, which is long ago if it has none. */
  endOf(owner: string): number {
    return this.claims.get(owner)?.endsAt ?? -Infinity;
  }

  /** How much of it a server has free. */
  room(store = this.deployment.primary.store): number {
    const { format, capacity } = this.traits;
    if (format.room !== undefined) return format.room(store, this.name);
    return format.ownersIn(store, this.name).some(([, end]) => end > store.now) ? 0 : capacity;
  }

  /** Reads the primary again. Returns whether anything has changed. */
  refresh(now: number, request: Request | undefined): boolean {
    const before = this.claims;
    const claims = new Map<string, Claim>();
    let hasChanged = false;
    for (const [owner, endsAt] of this.endsIn(this.deployment.primary.store)) {
      if (endsAt <= now) continue;
      this.dropped.delete(owner);
      const known = before.get(owner);
      const since = known !== undefined && known.endsAt > now ? known.since : now;
      hasChanged ||= known?.endsAt !== endsAt;
      const setBy = request && { request, at: now };
      claims.set(owner, known?.endsAt === endsAt ? known : { since, endsAt, setBy });
    }
    this.claims = claims;
    return hasChanged || claims.size !== before.size;
  }

  excuse(owner: string, endsAt: number): void {
    if (endsAt <= this.endOf(owner)) return;
    this.excused.set(owner, Math.max(endsAt, this.excused.get(owner) ?? endsAt));
  }
}
