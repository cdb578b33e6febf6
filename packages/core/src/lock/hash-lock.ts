import { findHold } from '../context/context.js';
import type { Context } from '../context/storage.js';
import type { HoldEntry } from '../lease/hold-entry.js';
import { type HandOff, type Holder, type UpdateResult, updateResult } from '../lease/leased.js';
import type { Line } from '../line/line.js';
import type { Outcome } from '../line/resource.js';
import type { Terms } from '../line/terms.js';
import { numberAt, type Operation } from '../redis/protocol/operation.js';
import type { Side } from './lock-resource.js';
import { SingleLock } from './single-lock.js';
import { Ticket, type TicketKind } from './tickets.js';

const SIDES = ['mutex', 'read', 'write'] as const;

export interface Description {
  /** The lease left, or -2 if it is free. */
  readonly ttl: number;
  readonly isLocked: boolean;
  /** The hold count of the owner that was asked about. */
  readonly holdCount: number;
}

/** A lock that is a hash of its holders, as in Redisson. A subclass says only what its scripts need. */
export abstract class HashLock extends SingleLock {
  abstract override readonly line: Line;
  protected abstract readonly ticketKind: TicketKind;

  /** Answers 1 if there was a lock to free. */
  abstract forceUnlock(): Operation;

  update(owner: string, count: number, ttl: number, drawToken: boolean): Operation<UpdateResult> {
    const args = [this.fieldOf(owner), count, ttl];
    return this.operation('update', args, drawToken).giving(updateResult);
  }

  describe(owner: string): Operation<Description> {
    return this.operation('describe', [this.fieldOf(owner)]).giving((reply) => ({
      ttl: numberAt(reply, 0),
      isLocked: numberAt(reply, 1) === 1,
      holdCount: numberAt(reply, 2),
    }));
  }

  holdCount(owner: string): Operation<number> {
    return this.describe(owner).giving((reply) => numberAt(reply, 2));
  }

  handOff(holder: Holder, life: number): HandOff {
    return Ticket.issue(this, this.ticketKind).handOff(holder, life);
  }

  override take(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    if (terms.ticket === undefined) return super.take(terms, context, outcome);
    let claim;
    try {
      claim = Ticket.read(this, this.ticketKind, terms.ticket).claim();
    } catch (error) {
      return outcome.onFailed(error);
    }
    this.holds.acquire(this, terms, context, outcome, claim);
  }

  /** The hold on one side of its name that a new call from `context` must reckon with. */
  heldBy(context: Context | undefined, side: Side): HoldEntry | undefined {
    const hold = context && findHold(context, this.names.lockId(side, this.name));
    return hold?.isReliedOn ? (hold as HoldEntry) : undefined;
  }

  override isKeyHeldBy(context: Context | undefined): boolean {
    return SIDES.some((side) => this.heldBy(context, side));
  }
}
