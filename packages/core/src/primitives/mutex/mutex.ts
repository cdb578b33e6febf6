import type { PrimitiveKind } from '../../api/events.js';
import type { HandOff, Holder, UpdateResult } from '../../engine/hold/leasable.js';
import type {
  Attempt,
  AttemptResult,
  HandOverResult,
  ReleaseResult,
  Waitable,
} from '../../engine/wait/waitable.js';
import { type Description, HashLock, type LockParts } from '../../lock/hash-lock.js';
import type { KeyText } from '../../protocol/keys.js';
import { type Argument, Operation } from '../../protocol/operation.js';
import { Script } from '../../protocol/script.js';
import hashLua from '../shared/hash.lua.js';
import placesLua from '../shared/places.lua.js';
import {
  attemptResult,
  description,
  handOverResult,
  releaseResult,
  stillHeld,
  updateResult,
  yesOrNo,
} from '../shared/results.js';
import { Ticket, type TicketKind } from '../shared/tickets.js';
import ticketsLua from '../shared/tickets.lua.js';
import mutexShortcutLua from './mutex-shortcut.lua.js';
import mutexTicketLua from './mutex-ticket.lua.js';
import mutexLua from './mutex.lua.js';

const script = new Script(hashLua, mutexLua).withShortcut(mutexShortcutLua);
const ticketScript = new Script(hashLua, mutexLua, placesLua, mutexTicketLua, ticketsLua);

export interface MutexTraits {
  readonly fair: boolean;
  readonly reentrant: boolean;
  readonly fenced: boolean;
  /** 0 keeps the last token for ever. */
  readonly tokenTtl: number;
  /** Whether waiters back off instead of subscribing. */
  readonly spins: boolean;
}

/** A lock with one holder at a time, however its waiters are ordered. */
export abstract class BaseMutex<
  Result extends AttemptResult = AttemptResult,
> extends HashLock<Result> {
  readonly shared = false;
  private readonly lockKey: readonly string[];

  constructor(
    parts: LockParts,
    name: string,
    protected readonly traits: MutexTraits,
  ) {
    super(parts, name, 'mutex');
    this.lockKey = [this.keys.main];
  }

  get reentrant(): boolean {
    return this.traits.reentrant;
  }

  get fenced(): boolean {
    return this.traits.fenced;
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    return this.operation('renew', [owner, ttl]).giving(stillHeld);
  }

  update(owner: string, count: number, ttl: number, drawToken: boolean): Operation<UpdateResult> {
    return this.operation('update', [owner, count, ttl], drawToken).giving(updateResult);
  }

  describe(owner: string): Operation<Description> {
    return this.operation('describe', [owner]).giving(description);
  }

  lastToken(): Operation {
    const keys = [this.keys.main, this.keys.fencingToken];
    return new Operation(script, 'lastToken', this.name, keys, []);
  }

  handOff(holder: Holder, life: number): HandOff {
    return Ticket.issue(this, this.ticketKind).handOff(holder, life);
  }

  protected claim(ticket: string): Waitable {
    return Ticket.read(this, this.ticketKind, ticket).claim();
  }

  private get ticketKind(): TicketKind {
    const { fenced, tokenTtl } = this.traits;
    const secondKey = fenced ? this.keys.fencingToken : this.keys.main;
    const [moreKeys, prefix] = [[this.keys.own('queue')], this.keys.own('turn', ':')];
    return { script: ticketScript, secondKey, moreKeys, prefix, tokenTtl: fenced ? tokenTtl : '' };
  }

  protected releaseArguments(owner: string, keep: number): Argument[] {
    const channel = this.keys.lockChannel;
    return keep > 0 ? [owner, channel, keep] : [owner, channel];
  }

  protected operation(action: string, args: Argument[], drawsToken = false): Operation {
    if (!drawsToken) return new Operation(script, action, this.name, this.lockKey, args);
    const keys = [this.keys.main, this.keys.fencingToken];
    return new Operation(script, action, this.name, keys, [...args, this.traits.tokenTtl]);
  }
}

/** The mutex that goes to whoever asks first once it is free: plain or spinning. */
export class Mutex extends BaseMutex {
  readonly queue = this.traits.spins ? `spin ${this.lockId}` : this.lockId;

  get kind(): PrimitiveKind {
    return this.traits.spins ? 'spin' : 'lock';
  }

  get polls(): boolean {
    return this.traits.spins;
  }

  channels(): readonly KeyText[] {
    return this.traits.spins ? [] : [this.keys.lockChannel];
  }

  acquire({ owner, ttl }: Attempt): Operation<AttemptResult> {
    return this.operation('acquire', [owner, ttl], this.fenced).giving(attemptResult).replicated();
  }

  handOver(holder: string, { owner, ttl }: Attempt): Operation<HandOverResult> {
    const args = [holder, this.keys.lockChannel, owner, ttl];
    return this.operation('handOver', args, this.fenced).giving(handOverResult);
  }

  release(owner: string, keep: number): Operation<ReleaseResult> {
    return this.operation('release', this.releaseArguments(owner, keep)).giving(releaseResult);
  }

  forceUnlock(): Operation<boolean> {
    const keys = [this.keys.main, this.newReceipt()];
    const channels = [this.keys.lockChannel, this.keys.readWriteChannel];
    return new Operation(script, 'forceUnlock', this.name, keys, channels)
      .giving(yesOrNo)
      .withReceipt();
  }
}
