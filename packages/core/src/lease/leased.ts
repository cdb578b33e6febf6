import type { LeaseholdError } from '../api/errors.js';
import type { PrimitiveKind } from '../api/events.js';
import { numberAt, type Operation, type Reply } from '../redis/protocol/operation.js';
import { NOT_HELD, type ReleaseResult } from '../line/results.js';
import type { Resource } from '../line/resource.js';

/** Whether an error means that the hold is gone: its key has become other data. */
export function meansGone(error: LeaseholdError): boolean {
  return error.code === 'KEY_CONFLICT';
}

export interface UpdateResult {
  readonly isHeld: boolean;
  /** A fencing token that was drawn, or 0. */
  readonly token: number;
}

export function updateResult(reply: Reply): UpdateResult {
  return { isHeld: reply !== NOT_HELD, token: numberAt(reply, 0) };
}

export const stillHeld = (reply: Reply): boolean => reply !== NOT_HELD;

/** How much other processes want a lock: not at all, when their turn comes, or now. */
export type Demand = 'none' | 'some' | 'urgent';

/** What is put on record of a hold. */
export interface Holder {
  readonly owner: string;
  readonly age: number;
  readonly note: string | undefined;
}

/** Where it shows that a hold has been taken away. */
export interface Witness {
  readonly key: string;
  /** For as long as the hold stands, a field of the key if it is a hash, or its value if a string. */
  readonly field: string | undefined;
  /** Where a forced release is published. */
  readonly channel: string;
}

/** The requests that put a lock in a ticket's name. */
export interface HandOff {
  readonly ticket: string;
  /** Answers whether the owner still had it. */
  readonly transfer: Operation<boolean>;
  /** Frees the lock whether or not the transfer has run, or is yet to. */
  readonly revoke: Operation<unknown>;
}

/** Something held under a lease. */
export interface Leased extends Resource {
  readonly kind: PrimitiveKind;
  readonly lockId: string;
  /** Whether a grant's value is a fencing token. */
  readonly fenced?: boolean | undefined;
  /** Whether a release may give it to the next local waiter, ahead of the line, which it must have. */
  readonly handsOver?: boolean | undefined;

  /** Makes the hold last at least `ttl`, and answers whether the owner still has it. */
  renew(owner: string, ttl: number): Operation<boolean>;
  /** Restores a lease that another holder may have cut short, and adds nothing to it. */
  reassert?(owner: string, left: number): Operation<boolean>;
  /** Sets the hold count, if it has one, and renews. A `ttl` of 0 leaves the lease alone. */
  update?(owner: string, count: number, ttl: number, drawToken: boolean): Operation<UpdateResult>;
  witness(owner: string): Witness;
  /** Leaves it to the bearer of a ticket, for `life` ms. */
  handOff?(holder: Holder, life: number): HandOff;
  /** Moves it to `owner` from any of `holder`, which are joined by spaces, without freeing it. */
  swap?(holder: string, owner: string, ttl: number, isMember: boolean): Operation<Demand | 'gone'>;
  /** Frees every level, in `keep` ms if that is not 0. `isMember` says that this client is in its line. */
  release(owner: string, keep: number, isMember?: boolean): Operation<ReleaseResult>;
}
