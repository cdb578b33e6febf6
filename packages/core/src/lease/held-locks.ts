import type { Clock } from '@leasehold/watchdog';
import type { KeepAlive } from '../line/keep-alive.js';
import { Ageing } from '../util/ageing.js';
import { LazyCounts } from '../util/lazy-counts.js';
import type { HeldLease } from './held-lease.js';

export interface HeldObserver {
  onNothingHeld(): void;
}

// Early enough for what follows from it to be done by the time that a hold is a second old.
const LASTING_HOLD = 750;

/** What a client holds. */
export class HeldLocks {
  count = 0;
  readonly observers: HeldObserver[] = [];
  private readonly byLock = new LazyCounts(() => this.leases.map((each) => each.primitive.lockId));
  readonly ageing: Ageing<HeldLease>;

  constructor(
    readonly leases: readonly HeldLease[],
    clock: Clock,
    private readonly keepAlive: KeepAlive,
  ) {
    this.ageing = new Ageing(clock, LASTING_HOLD);
  }

  has(lockId: string): boolean {
    return this.byLock.of(lockId) > 0;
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
    this.byLock.change(lockId, by);
    if (this.count > 0) return this.keepAlive.start();
    this.keepAlive.stop();
    for (const observer of this.observers) observer.onNothingHeld();
  }
}
