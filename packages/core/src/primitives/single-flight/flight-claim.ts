import type { KeptAsHash, Leasable, UpdateResult, Witness } from '../../lease/leasable.js';
import type { Attempt, AttemptResult, Grant, ReleaseResult } from '../../line/waitable.js';
import { type LockParts, serverOf } from '../../lock/hash-lock.js';
import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import { type Argument, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import hashLua from '../shared/hash.lua.js';
import { attemptResult, releaseResult, stillHeld, updateResult } from '../../lease/results.js';
import flightLua from './flight.lua.js';

const script = new Script(hashLua, flightLua);
// A waiter whose subscriber is down looks only now and then.
const SHORTEST_LINGER = 5_000;
const SHARED: AttemptResult = { isGranted: true, value: 1, room: 0, retryIn: 0 };
const ASK_AGAIN: AttemptResult = { isGranted: false, value: 0, room: 0, retryIn: 1 };

/** The last result in the batch that is being read, which flight.lua does not repeat. */
let lastSent: { runner: string; text: string } | undefined;

function textFrom(runner: string, sent: string | undefined): string | undefined {
  if (sent === undefined) return lastSent?.runner === runner ? lastSent.text : undefined;
  if (lastSent === undefined) void Promise.resolve().then(() => (lastSent = undefined));
  lastSent = { runner, text: sent };
  return sent;
}

/** One call of `run`: its wait, and then either its hold or another's result. */
export class FlightClaim implements Leasable, KeptAsHash {
  readonly kind = 'flight';
  /** Each call waits alone, for a result that lands after it first asked. */
  readonly queue = undefined;
  readonly shared = false;
  readonly polls = false;
  readonly reentrant = false;
  readonly fenced = false;
  readonly lockId: string;
  /** Another's result, once Redis has given one. */
  received: string | undefined = undefined;
  /** Its own result, which its release then shares. */
  produced: string | undefined = undefined;
  /** The runner of the result that was already there at its first refusal. */
  private stale: [runner: string] | undefined = undefined;
  /** When it last attempted, which for a runner is when its run began. */
  private askedAt = 0;

  constructor(
    private readonly parts: LockParts,
    readonly name: string,
    readonly keys: Keys,
    private readonly keep: number,
  ) {
    this.lockId = parts.names.lockId('flight', name);
  }

  get server(): string {
    return serverOf(this.parts.transport);
  }

  fieldOf(owner: string): string {
    return owner;
  }

  newOwner(): string {
    return this.parts.names.newOwner();
  }

  /** The lock's channel, so that a forced unlock wakes its waiters too. */
  channels(): readonly KeyText[] {
    return [this.keys.lockChannel];
  }

  acquire({ owner, ticket, ttl, staying }: Attempt): Operation<AttemptResult> {
    this.askedAt = this.parts.holds.clock.now();
    const args = [
      owner,
      ttl,
      staying ? this.linger : 0,
      ticket,
      this.sharedAs,
      ...(this.stale ?? []),
    ];
    return this.onAllKeys('join', args)
      .giving((reply) => this.read(reply))
      .replicated();
  }

  isAnswer({ value }: Grant): boolean {
    return value === SHARED.value;
  }

  undo(owner: string): Operation<ReleaseResult> {
    return this.onLock('abandon', [owner, this.keys.lockChannel]).giving(releaseResult);
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    return this.onLock('renew', [owner, ttl]).giving(stillHeld);
  }

  update(owner: string, _count: number, ttl: number): Operation<UpdateResult> {
    return this.renew(owner, ttl).giving(updateResult);
  }

  witness(owner: string): Witness {
    return { key: this.keys.main, field: owner, channel: String(this.keys.lockChannel) };
  }

  release(owner: string): Operation<ReleaseResult> {
    if (this.produced === undefined) return this.undo(owner);
    const ranFor = Math.ceil(this.parts.holds.clock.now() - this.askedAt);
    const args = [owner, this.keys.lockChannel, this.keep, this.linger, ranFor, this.produced];
    // A failover that lost the result would have the work done again.
    return this.onAllKeys('land', args).giving(releaseResult).replicated();
  }

  /**
   * Another's result comes as a refusal, which waits for no replica: a waiter that a lagging one kept
   * beyond the result's life would do the work again. A count of replicas asks for it as a grant.
   */
  private get sharedAs(): number {
    return this.parts.transport.connection.replicas ? 0 : -1;
  }

  private get linger(): number {
    return Math.max(this.parts.transport.patience, SHORTEST_LINGER);
  }

  private read(reply: Reply): AttemptResult {
    this.received = undefined;
    if (typeof reply === 'number') return attemptResult(reply);
    const [, runner = '', howShared, sent] = reply.map(String);
    if (howShared === undefined) {
      this.stale ??= [runner];
      return attemptResult(reply);
    }
    this.received = textFrom(runner, sent);
    // The request that it was sent with has failed.
    return this.received === undefined ? ASK_AGAIN : SHARED;
  }

  private onLock(action: string, args: Argument[]): Operation {
    return new Operation(script, action, this.name, [this.keys.main], args);
  }

  private onAllKeys(action: string, args: Argument[]): Operation {
    const { keys } = this;
    const own = ['result', 'landed', 'awaited', 'joined'].map((purpose) => keys.own(purpose));
    return new Operation(script, action, this.name, [keys.main, ...own], args);
  }
}
