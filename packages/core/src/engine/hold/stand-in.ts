import type { Cover } from '@leasehold/watchdog';
import type { HeldLease } from './held-lease.js';
import type { Leasable } from './leasable.js';

/** Renews leases while this thread's event loop is blocked. */
export interface StandIn {
  readonly isReady: boolean;
  readonly wasEverReady: boolean;
  /** Settles within a bounded time, with the reason if it cannot get ready. */
  start(primitive: Leasable): Promise<void>;
  /** Starts to renew a lease as it is now, for up to `maxStall` after the loop last ran. */
  cover(lease: HeldLease, maxStall: number): Cover | undefined;
}
