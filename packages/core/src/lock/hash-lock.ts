import type { Clock } from '@leasehold/watchdog';
import type { PrimitiveKind } from '../api/events.js';
import { findHold } from '../context/context.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import type { HoldEntry } from '../lease/hold-entry.js';
import type { Holds } from '../lease/holds.js';
import type { Description, HandOff, Holder, UpdateResult, Witness } from '../lease/leased.js';
import type { Reenterable } from '../lease/reentry.js';
import type { Terms } from '../line/terms.js';
import type { Line } from '../line/line.js';
import type { Attempt, AttemptResult, ReleaseResult } from '../line/results.js';
import type { Outcome, Resource } from '../line/resource.js';
import type { Keys, KeyText } from '../redis/protocol/keys.js';
import type { Names } from '../redis/protocol/names.js';
import type { Operation } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';
import { quote } from '../util/quote.js';

/** Locks of one name re-enter each other if this is the same. */
export type Side = 'mutex' | 'read' | 'write';

/** What a lock is made with. */
export interface LockParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly holds: Holds;
  readonly holders: { holdersOf(keys: Keys): Promise<string> };
}

/** Equal for the locks of one database, as far as addresses can tell. */
export function serverOf({ connection }: Transport): string {
  return `${connection.address}/${connection.driver.db}`;
}

/** A lock kept as a hash in Redis. A subclass describes its requests; the engine does the rest. */
export abstract class HashLock implements Reenterable, AcquirableLock, LockParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly holds: Holds;
  readonly holders: LockParts['holders'];
  readonly keys: Keys;
  readonly lockId: string;
  abstract readonly kind: PrimitiveKind;
  abstract readonly queue: string | undefined;
  abstract readonly shared: boolean;
  abstract readonly polls: boolean;
  abstract readonly reentrant: boolean;
  abstract readonly fenced: boolean;
  abstract readonly handsOver: boolean;
  abstract readonly line: Line;

  constructor(
    { names, transport, holds, holders }: LockParts,
    readonly name: string,
    readonly side: Side,
  ) {
    this.names = names;
    this.transport = transport;
    this.holds = holds;
    this.holders = holders;
    this.keys = names.keysOf(name);
    this.lockId = names.lockId(side, name);
  }

  abstract channels(): readonly KeyText[];
  abstract acquire(attempt: Attempt): Operation<AttemptResult>;
  abstract renew(owner: string, ttl: number): Operation<boolean>;
  abstract update(
    owner: string,
    count: number,
    ttl: number,
    drawToken: boolean,
  ): Operation<UpdateResult>;
  abstract release(owner: string, keep: number, isMember?: boolean): Operation<ReleaseResult>;
  /** Answers whether there was a lock to free. */
  abstract forceUnlock(): Operation<boolean>;
  abstract describe(owner: string): Operation<Description>;
  abstract handOff(holder: Holder, life: number): HandOff;
  /** What to wait for with a ticket. Throws if that is none for this lock. */
  protected abstract claim(ticket: string): Resource;

  /** Where its releases are published. */
  get channel(): KeyText {
    return this.side === 'mutex' ? this.keys.lockChannel : this.keys.readWriteChannel;
  }

  get server(): string {
    return serverOf(this.transport);
  }

  get responseTimeout(): number {
    return this.transport.connection.settings.responseTimeout;
  }

  /** The owner's field in the hash. */
  fieldOf(owner: string): string {
    return this.side === 'write' ? `${owner}:write` : owner;
  }

  witness(owner: string): Witness {
    return { key: this.keys.main, field: this.fieldOf(owner), channel: String(this.channel) };
  }

  async describeHolders(): Promise<string> {
    const holders = await this.holders.holdersOf(this.keys);
    return holders && ` ${quote(this.name)} is held by ${holders}.`;
  }

  get clock(): Clock {
    return this.holds.clock;
  }

  get isExplicit(): boolean {
    return this.holds.isExplicit;
  }

  newOwner(): string {
    return this.names.newOwner();
  }

  undo(owner: string): Operation<unknown> {
    return this.release(owner, 0);
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    if (terms.ticket === undefined) return this.holds.take(this, terms, context, outcome);
    let claim;
    try {
      claim = this.claim(terms.ticket);
    } catch (error) {
      return outcome.onFailed(error);
    }
    this.holds.acquire(this, terms, context, outcome, claim);
  }

  takeAfresh(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    this.holds.acquire(this, terms, context, outcome);
  }

  /** The hold on one side of its name that a new call from `context` must reckon with. */
  heldBy(context: Context | undefined, side: Side): HoldEntry | undefined {
    const hold = context && findHold(context, this.names.lockId(side, this.name));
    return hold?.isReliedOn ? (hold as HoldEntry) : undefined;
  }

  isHeldHere(): boolean {
    return this.relatedIds.some((lockId) => this.holds.keeper.held.has(lockId));
  }

  /** Its own, and on a read-write lock the other side's. */
  get relatedIds(): readonly string[] {
    const { names, name } = this;
    if (this.side === 'mutex') return [this.lockId];
    return [names.lockId('read', name), names.lockId('write', name)];
  }

  protected newReceipt(): KeyText {
    return this.keys.receipt(this.newOwner());
  }
}
