import { ChurnMap } from '../../util/churn-map.js';
import type { HeldLease } from './held-lease.js';

export interface HeldObserver {
  onHoldBegan?(): void;
  onNothingHeld(): void;
}

/** What a client holds. Few programs ever ask by lock, so that index is built at the first question. */
export class HeldLocks {
  count = 0;
  readonly observers: HeldObserver[] = [];
  private byLock: ChurnMap<string, number> | undefined;

  constructor(readonly leases: readonly HeldLease[]) {}

  has(lockId: string): boolean {
    if (this.byLock === undefined) {
      this.byLock = new ChurnMap();
      for (const { primitive } of this.leases) this.index(primitive.lockId, 1);
    }
    return this.byLock.get(lockId) !== undefined;
  }

  /** Call it straight after the list of leases has changed. */
  change(lockId: string, by: 1 | -1): void {
    this.count += by;
    this.index(lockId, by);
    for (const observer of this.observers) {
      if (by > 0) observer.onHoldBegan?.();
      else if (this.count === 0) observer.onNothingHeld();
    }
  }

  private index(lockId: string, by: number): void {
    if (this.byLock === undefined) return;
    const holds = (this.byLock.get(lockId) ?? 0) + by;
    if (holds > 0) this.byLock.set(lockId, holds);
    else this.byLock.delete(lockId);
  }
}
