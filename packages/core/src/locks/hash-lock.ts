import type { Terms } from '../arguments/terms.js';
import { Acquisition } from '../engine/acquisition.js';
import type { Engine } from '../engine/engine.js';
import type { Level } from '../engine/level.js';
import type { Attempt, Leasable, Outcome } from '../engine/primitive.js';
import { Reentry } from '../engine/reentry.js';
import type { PrimitiveKind } from '../events.js';
import type { Keys } from '../redis/keys.js';
import type { Operation, Reply } from '../redis/script.js';
import { type Context, findHolding } from '../threads/context.js';
import type { Holdable } from './holdable.js';

/** Locks of one name re-enter each other if this is the same. */
type Side = 'mutex' | 'read' | 'write';

export function slotOf(engine: Engine, side: Side, name: string): string {
  return `${engine.number}${side}:${name}`;
}

/** A lock kept as a hash in Redis. A subclass describes its requests; the engine does the rest. */
export abstract class HashLock implements Leasable, Holdable {
  readonly slot: string;
  abstract readonly kind: PrimitiveKind;
  abstract readonly queue: string | undefined;
  abstract readonly shared: boolean;
  abstract readonly polls: boolean;
  abstract readonly reentrant: boolean;
  abstract readonly fenced: boolean;

  constructor(
    readonly engine: Engine,
    readonly name: string,
    readonly keys: Keys,
    readonly side: Side,
  ) {
    this.slot = slotOf(engine, side, name);
  }

  abstract channels(ticket: string, reply: Reply): readonly string[];
  abstract acquire(attempt: Attempt): Operation;
  abstract renew(owner: string, ttl: number): Operation;
  abstract update(owner: string, count: number, ttl: number, drawToken: boolean): Operation;
  abstract release(owner: string, keep: number): Operation;
  /** Answers 1 if there was a lock to free. */
  abstract forceUnlock(): Operation;
  /** Answers the lease left (-2 if free), 1 if locked, and the owner's hold count. */
  abstract describe(owner: string): Operation;

  undo(owner: string): Operation {
    return this.release(owner, 0);
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<Level>): void {
    if (findHolding(context, this.slot) === undefined)
      new Acquisition(this.engine, this, terms, outcome).start();
    else new Reentry(this.engine, this, terms, context, outcome).start();
  }

  isHeldHere(): boolean {
    return this.engine.holds(this.slot);
  }

  report(error: Error): void {
    this.engine.events.emit('error', error);
  }

  protected get readWriteChannel(): string {
    return `redisson_rwlock:${this.keys.tagged}`;
  }

  protected newReceipt(): string {
    return this.keys.receipt(this.engine.newOwner());
  }
}
