import type { PrimitiveKind } from '../../api/events.js';
import type { Operation } from '../../protocol/operation.js';
import type { AttemptResult, ReleaseResult, Waitable } from '../wait/waitable.js';

export interface UpdateResult {
  readonly isHeld: boolean;
  /** A fencing token that was drawn, or 0. */
  readonly token: number;
}

/** Something held under a lease. */
export interface Leasable<Result extends AttemptResult = AttemptResult> extends Waitable<Result> {
  readonly kind: PrimitiveKind;
  readonly lockId: string;
  readonly reentrant: boolean;
  /** Whether a grant's value is a fencing token. */
  readonly fenced: boolean;

  /** Makes the hold last at least `ttl`, and answers whether the owner still has it. */
  renew(owner: string, ttl: number): Operation<boolean>;
  /** Restores a lease that another holder may have cut short, and adds nothing to it. */
  reassert?(owner: string, left: number): Operation<boolean>;
  /** Sets the hold count and renews; a `ttl` of 0 leaves the lease alone. */
  update(owner: string, count: number, ttl: number, drawToken: boolean): Operation<UpdateResult>;
  /** Frees every level, in `keep` ms if that is not 0. */
  release(owner: string, keep: number): Operation<ReleaseResult>;
}
