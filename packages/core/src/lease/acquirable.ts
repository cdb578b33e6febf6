import type { Clock } from '@leasehold/watchdog';
import type { ContextHold } from '../context/context-hold.js';
import type { Context } from '../context/storage.js';
import type { Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import type { Holds } from './holds.js';

/** What the lock API is built on: one lock, or a group of them. */
export interface AcquirableLock {
  readonly name: string;
  readonly lockId: string;
  readonly clock: Clock;
  /** The engine of the client that made it. */
  readonly holds: Holds;
  /** Whether only the `hold` option re-enters it. */
  readonly isExplicit: boolean;
  /** The locks whose holds have a bearing on a call for this, its own included. */
  readonly relatedIds: readonly string[];
  /** Re-enters what `context` has, or else acquires. Binding the hold is the caller's job. */
  take(terms: Terms, context: Context | undefined, outcome: Outcome<ContextHold>): void;
  /** Whether any thread of the client holds it, for the text of errors. */
  isHeldHere(): boolean;
  /** Who holds it, as sentences for an error. It never fails, but may take a request's time. */
  describeHolders(): Promise<string>;
  /** The longest that a request for it may go unanswered. */
  readonly responseTimeout: number;
}
