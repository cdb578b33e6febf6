import type { PrimitiveKind } from '../../api/events.js';
import type { Demand, Description, HandOff, Holder, UpdateResult } from '../../lease/leasable.js';
import type { Line } from '../../line/line.js';
import type {
  Attempt,
  AttemptResult,
  HandOverResult,
  ReleaseResult,
  Waitable,
} from '../../line/waitable.js';
import { HashLock, type LockParts } from '../../lock/hash-lock.js';
import type { KeyText } from '../../redis/protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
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
} from '../../lease/results.js';
import { Ticket, type TicketKind } from '../shared/tickets.js';
import ticketsLua from '../shared/tickets.lua.js';
import { lineScript, MutexLine } from './mutex-line.js';
import mutexRunsLua from './mutex-runs.lua.js';
import mutexShortcutLua from './mutex-shortcut.lua.js';
import mutexTicketLua from './mutex-ticket.lua.js';
import mutexLua from './mutex.lua.js';

const script = new Script(hashLua, mutexLua, mutexRunsLua).withFirstShortcut(mutexShortcutLua);
const ticketScript = new Script(hashLua, mutexLua, placesLua, mutexTicketLua, ticketsLua);

const DEMANDS = ['none', 'some', 'urgent'] as const;

const swapResult = (reply: Reply): Demand | 'gone' => DEMANDS[numberAt(reply, 0)] ?? 'gone';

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

  get mayStartEarly(): boolean {
    return !this.traits.fenced;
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

  protected operation(
    action: string,
    args: Argument[],
    drawsToken = false,
    of = script,
  ): Operation {
    if (!drawsToken) return new Operation(of, action, this.name, this.lockKey, args);
    const keys = [this.keys.main, this.keys.fencingToken];
    return new Operation(of, action, this.name, keys, [...args, this.traits.tokenTtl]);
  }
}

/** The mutex whose waiters keep no strict order: plain or spinning. */
export class Mutex extends BaseMutex {
  readonly queue = this.traits.spins ? `spin ${this.lockId}` : this.lockId;

  get kind(): PrimitiveKind {
    return this.traits.spins ? 'spin' : 'lock';
  }

  get polls(): boolean {
    return this.traits.spins;
  }

  get line(): Line | undefined {
    if (this.traits.spins) return undefined;
    const { ownSuffix, lockChannel } = this.keys;
    return new MutexLine(this, (action, args, attempts = false) =>
      this.operation(
        action,
        [ownSuffix, lockChannel, ...args],
        attempts && this.fenced,
        lineScript,
      ),
    );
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
    const channel = this.keys.lockChannel;
    const args = keep > 0 ? [owner, channel, keep] : [owner, channel];
    return this.operation('release', args).giving(releaseResult);
  }

  swap(holder: string, owner: string, ttl: number, isInLine: boolean): Operation<Demand | 'gone'> {
    const { ownSuffix, lockChannel } = this.keys;
    const args = [isInLine ? ownSuffix : '', lockChannel, holder, owner, ttl];
    return this.operation('swap', args, false, lineScript).giving(swapResult);
  }

  forceUnlock(): Operation<boolean> {
    const keys = [this.keys.main, this.newReceipt()];
    const channels = [this.keys.lockChannel, this.keys.readWriteChannel];
    return new Operation(script, 'forceUnlock', this.name, keys, channels)
      .giving(yesOrNo)
      .withReceipt();
  }
}
