import type { Clock } from '@leasehold/watchdog';
import type { PrimitiveKind } from '../api/events.js';
import type { Holds } from '../lease/holds.js';
import { type Leased, stillHeld, type Witness } from '../lease/leased.js';
import type { Line } from '../line/line.js';
import type { ReleaseResult } from '../line/results.js';
import type { Keys, KeyText } from '../redis/protocol/keys.js';
import type { Names } from '../redis/protocol/names.js';
import type { Argument, Operation } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';

/** Locks of one name re-enter each other if this is the same. */
export type Side = 'mutex' | 'read' | 'write' | 'token' | 'flight';

/** What a lock is made with. */
export interface LockParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly holds: Holds;
  readonly holders: { holdersOf(keys: Keys): Promise<string> };
}

/** A lock or a flight. Its key names its holders, so others can tell who is in their way. */
export abstract class LockResource implements Leased, LockParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly holds: Holds;
  readonly holders: LockParts['holders'];
  declare readonly polls?: boolean;
  declare readonly fenced?: boolean;
  abstract readonly kind: PrimitiveKind;
  abstract readonly shared: boolean;
  abstract readonly line: Line | undefined;

  constructor(
    { names, transport, holds, holders }: LockParts,
    readonly name: string,
    readonly side: Side,
    readonly keys: Keys = names.keysOf(name),
    readonly lockId = names.lockId(side, name),
  ) {
    this.names = names;
    this.transport = transport;
    this.holds = holds;
    this.holders = holders;
  }

  abstract release(owner: string, keep: number, isMember?: boolean): Operation<ReleaseResult>;
  /** A request of an action that needs no line. */
  protected abstract operation(action: string, args: Argument[], drawsToken?: boolean): Operation;

  /** Where its releases are published. */
  get channel(): KeyText {
    return this.isReadWrite ? this.keys.readWriteChannel : this.keys.lockChannel;
  }

  /** Equal for the locks of one database, as far as addresses can tell. */
  get server(): string {
    const { address, driver } = this.transport.connection;
    return `${address}/${driver.db}`;
  }

  get responseTimeout(): number {
    return this.transport.connection.settings.responseTimeout;
  }

  get clock(): Clock {
    return this.holds.clock;
  }

  get isExplicit(): boolean {
    return this.holds.isExplicit;
  }

  /** Its own, and on a read-write lock the other side's. */
  get relatedIds(): readonly string[] {
    const { names, name } = this;
    if (!this.isReadWrite) return [this.lockId];
    return [names.lockId('read', name), names.lockId('write', name)];
  }

  /** How the key names an owner: as a field of its hash, or as its value. */
  fieldOf(owner: string): string {
    return this.side === 'write' ? `${owner}:write` : owner;
  }

  channels(): readonly KeyText[] {
    return this.polls ? [] : [this.channel];
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    return this.operation('renew', [this.fieldOf(owner), ttl]).giving(stillHeld);
  }

  undo(owner: string): Operation<unknown> {
    return this.release(owner, 0);
  }

  witness(owner: string): Witness {
    return { key: this.keys.main, field: this.fieldOf(owner), channel: String(this.channel) };
  }

  private get isReadWrite(): boolean {
    return this.side === 'read' || this.side === 'write';
  }
}
