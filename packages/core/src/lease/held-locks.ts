import type { Clock } from '@leasehold/watchdog';
import { Ageing } from '../util/ageing.js';
import { ChurnMap } from '../util/churn-map.js';
import type { HeldLease } from './held-lease.js';

export interface HeldObserver {
  onNothingHeld(): void;
}

// Early enough for what follows from it to be done by the time that a hold is a second old.
const LASTING_HOLD = 750;

/** What a client holds. Few programs ever ask by lock, so that index is built at the first question. */
export class HeldLocks {
  count = 0;
  readonly observers: HeldObserver[] = [];
  private byLock: ChurnMap<string, number> | undefined;

  readonly ageing: Ageing<HeldLease>;

  constructor(
    readonly leases: readonly HeldLease[],
    clock: Clock,
  ) {
    this.ageing = new Ageing(clock, LASTING_HOLD);
  }

  has(lockId: string): boolean {
    if (this.byLock === undefined) {
      this.byLock = new ChurnMap();
      for (const { primitive } of this.leases) this.index(primitive.lockId, 1);
    }
    return this.byLock.get(lockId) !== undefined;
  }

  /** Call this, or `remove`, straight after the list of leases has changed. */
  add(lease: HeldLease): void {
    this.ageing.add(lease);
    this.change(lease.primitive.lockId, 1);
  }

  remove(lease: HeldLease): void {
    this.ageing.remove(lease, lease.isKnownToWorker);
    this.change(lease.primitive.lockId, -1);
  }

  private change(lockId: string, by: 1 | -1): void {
    this.count += by;
    this.index(lockId, by);
    if (this.count === 0) for (const observer of this.observers) observer.onNothingHeld();
  }

  private index(lockId: string, by: number): void {
    if (this.byLock === undefined) return;
    const holds = (this.byLock.get(lockId) ?? 0) + by;
    if (holds > 0) this.byLock.set(lockId, holds);
    else this.byLock.delete(lockId);
  }
}
