import type { Cover } from '@leasehold/watchdog';
import type { LeaseholdError } from '../api/errors.js';
import type { HeldLease } from './held-lease.js';

/** Has leases renewed while this thread's event loop is blocked. */
export interface StallGuard {
  /** The client's `maxStall`, if it was given one. */
  readonly maxStall: number | undefined;
  /** The error for a call that asked for `maxStall`, if it is known that it cannot have it. */
  refusal(name: string): LeaseholdError | undefined;
  /** Has a lease renewed as it is now, for up to `maxStall` after the loop last ran. */
  cover(lease: HeldLease, maxStall: number): Cover | undefined;
}
