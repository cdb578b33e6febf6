import type { PrimitiveKind } from '../../api/events.js';
import type { Demand } from '../../lease/leased.js';
import { Line } from '../../line/line.js';
import {
  type Attempt,
  type AttemptResult,
  attemptResult,
  type ReleaseResult,
  releaseResult,
} from '../../line/results.js';
import { HashLock } from '../../lock/hash-lock.js';
import type { LockParts } from '../../lock/lock-resource.js';
import type { TicketKind } from '../../lock/tickets.js';
import ticketsLua from '../../lock/tickets.lua.js';
import { type Argument, numberAt, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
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
  readonly isElection: boolean;
}

/** The lock with one holder at a time: plain, fair, fenced or spinning. */
export class Mutex extends HashLock {
  readonly shared = false;
  readonly kind: PrimitiveKind;
  readonly queue: string;
  readonly reentrant: boolean;
  readonly handsOver: boolean;
  override readonly fenced: boolean;
  override readonly polls: boolean;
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
    this.reentrant = traits.reentrant;
    this.handsOver = !traits.fair;
    this.fenced = traits.fenced;
    this.polls = traits.spins;
    this.lockKey = [this.keys.main];
  }

  get isElection(): boolean {
    return this.traits.isElection;
  }

  get line(): Line {
    return (this.openedLine ??= this.openLine());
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

  forceUnlock(): Operation {
    const channels = [this.keys.lockChannel, this.keys.readWriteChannel];
    if (!this.traits.fair) return this.operation('forceUnlock', channels);
    return new Operation(lineScript, 'forceUnlockFair', this.name, this.lockKey, channels);
  }

  lastToken(): Operation {
    return this.operation('lastToken', [], true);
  }

  protected get ticketKind(): TicketKind {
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

  protected operation(action: string, args: Argument[], drawsToken = false): Operation {
    if (!drawsToken) return new Operation(script, action, this.name, this.lockKey, args);
    const keys = [this.keys.main, this.keys.fencingToken];
    return new Operation(script, action, this.name, keys, [...args, this.traits.tokenTtl]);
  }
}
