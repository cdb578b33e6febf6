import type { PrimitiveKind } from '../../api/events.js';
import type { Demand, Description, HandOff, Holder, UpdateResult } from '../../lease/leased.js';
import { Line } from '../../line/line.js';
import {
  type Attempt,
  type AttemptResult,
  attemptResult,
  type ReleaseResult,
  releaseResult,
} from '../../line/results.js';
import type { Resource } from '../../line/resource.js';
import { HashLock, type LockParts } from '../../lock/hash-lock.js';
import type { KeyText } from '../../redis/protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import { description, stillHeld, updateResult, yesOrNo } from '../../lease/results.js';
import { Ticket, type TicketKind } from '../shared/tickets.js';
import ticketsLua from '../shared/tickets.lua.js';
import mutexLineLua from './mutex-line.lua.js';
import mutexRunsLua from './mutex-runs.lua.js';
import mutexShortcutLua from './mutex-shortcut.lua.js';
import mutexTicketLua from './mutex-ticket.lua.js';

// A script pays for its definitions on every call, so a lock that nobody waits for is spared the line's.
const script = new Script(mutexRunsLua).withFirstShortcut(mutexShortcutLua);
const lineScript = new Script(mutexLineLua).withUndeclaredKeys();
const ticketScript = new Script(mutexTicketLua, ticketsLua);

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

/** The lock with one holder at a time: plain, fair, fenced or spinning. */
export class Mutex extends HashLock {
  readonly shared = false;
  readonly kind: PrimitiveKind;
  readonly queue: string;
  private readonly lockKey: readonly string[];
  private openedLine: Line | undefined = undefined;

  constructor(
    parts: LockParts,
    name: string,
    private readonly traits: MutexTraits,
  ) {
    super(parts, name, 'mutex');
    this.kind = traits.fair ? 'fair' : traits.spins ? 'spin' : 'lock';
    this.queue = this.kind === 'lock' ? this.lockId : `${this.kind} ${this.lockId}`;
    this.lockKey = [this.keys.main];
  }

  get reentrant(): boolean {
    return this.traits.reentrant;
  }

  get fenced(): boolean {
    return this.traits.fenced;
  }

  get polls(): boolean {
    return this.traits.spins;
  }

  get handsOver(): boolean {
    return !this.traits.fair;
  }

  get line(): Line {
    return (this.openedLine ??= this.openLine());
  }

  channels(): readonly KeyText[] {
    return this.traits.spins ? [] : [this.keys.lockChannel];
  }

  acquire(attempt: Attempt): Operation<AttemptResult> {
    if (this.traits.fair) return this.line.acquire(attempt);
    const { owner, ttl } = attempt;
    return this.operation('acquire', [owner, ttl], this.fenced).giving(attemptResult).replicated();
  }

  release(holder: string, keep: number, isMember = false): Operation<ReleaseResult> {
    const more = keep > 0 ? [keep] : [];
    if (isMember || this.traits.fair) return this.line.release(holder, isMember, ...more);
    const args = [holder, this.keys.lockChannel, ...more];
    return this.operation('release', args).giving(releaseResult);
  }

  swap(holder: string, owner: string, ttl: number, isMember: boolean): Operation<Demand | 'gone'> {
    const args = [holder, owner, ttl, Number(isMember), this.keys.lockChannel];
    return this.line.operation('swap', args).giving(swapResult);
  }

  forceUnlock(): Operation<boolean> {
    const keys = [this.keys.main, this.newReceipt()];
    const channels = [this.keys.lockChannel, this.keys.readWriteChannel];
    const operation = this.traits.fair
      ? new Operation(lineScript, 'forceUnlockFair', this.name, keys, channels)
      : new Operation(script, 'forceUnlock', this.name, keys, channels);
    return operation.giving(yesOrNo).withReceipt();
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

  protected claim(ticket: string): Resource {
    return Ticket.read(this, this.ticketKind, ticket).claim();
  }

  private get ticketKind(): TicketKind {
    const { fenced, tokenTtl } = this.traits;
    const secondKey = fenced ? this.keys.fencingToken : this.keys.main;
    return { script: ticketScript, secondKey, prefix: '', tokenTtl: fenced ? tokenTtl : '' };
  }

  private openLine(): Line {
    const { name, keys, lockKey } = this;
    const { fair, fenced, tokenTtl } = this.traits;
    const args = [keys.lockChannel, fair ? 'fair' : 'plain'];
    return new Line(this, {
      name,
      key: keys.line('lock'),
      script: lineScript,
      order: fair ? 'caller' : 'client',
      isStrict: fair,
      size: 1,
      // A fenced holder needs its token, which only its own request draws.
      serves: fenced ? 'with claim' : 'at once',
      // Java's fair releases wake our entry in its queue here. See redisson-queue.lua.
      wakeChannel: fair ? () => `${keys.lockChannel.toString()}:leasehold` : undefined,
      keys: (attempt) => (attempt && fenced ? [keys.main, keys.fencingToken] : lockKey),
      args: (attempt) => (attempt && fenced ? [...args, tokenTtl] : args),
    });
  }

  private operation(action: string, args: Argument[], drawsToken = false): Operation {
    if (!drawsToken) return new Operation(script, action, this.name, this.lockKey, args);
    const keys = [this.keys.main, this.keys.fencingToken];
    return new Operation(script, action, this.name, keys, [...args, this.traits.tokenTtl]);
  }
}
