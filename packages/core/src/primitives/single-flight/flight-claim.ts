import { LeaseholdError } from '../../api/errors.js';
import { findHold } from '../../context/context.js';
import type { Context } from '../../context/storage.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import { stillHeld } from '../../lease/leased.js';
import { Line } from '../../line/line.js';
import {
  type AttemptResult,
  attemptResult,
  lineResult,
  type ReleaseResult,
  releaseResult,
} from '../../line/results.js';
import type { Outcome } from '../../line/resource.js';
import type { Terms } from '../../line/terms.js';
import { LockResource, type LockParts } from '../../lock/lock-resource.js';
import { type Argument, Operation, type Reply } from '../../redis/protocol/operation.js';
import { quote } from '../../util/quote.js';
import { flightKeys, lingerOf, script } from './flight-script.js';

// Every other waiter of this client comes for the result too.
const SHARED: AttemptResult = { ...attemptResult(0), room: Infinity, isAnswer: true };
const ASK_AGAIN = attemptResult(-1);

/** The last result in the batch that is being read, which flight.lua does not repeat. */
let lastSent: { runner: string; text: string } | undefined;

function textFrom(runner: string, sent: string | undefined): string | undefined {
  if (sent === undefined) return lastSent?.runner === runner ? lastSent.text : undefined;
  if (lastSent === undefined) void Promise.resolve().then(() => (lastSent = undefined));
  lastSent = { runner, text: sent };
  return sent;
}

/** One call of `run`: its wait, and then either its hold or another's result. */
export class FlightClaim extends LockResource {
  readonly kind = 'flight';
  readonly shared = true;
  readonly queue = this.lockId;
  readonly line: Line;
  /** Another's result, once Redis has given one. */
  received: string | undefined = undefined;
  /** Its own result, which its release then shares. */
  produced: string | undefined = undefined;
  private readonly callId = this.names.newOwner();
  /** Whose results are not for it: the one that was there at its first refusal, and any forgotten by then. */
  private stale: [runners: string] | undefined = undefined;
  /** When it last attempted, which for a runner is when its run began. */
  private askedAt = 0;

  constructor(
    parts: LockParts,
    name: string,
    private readonly keep: number,
  ) {
    super(parts, name, 'flight');
    const { keys } = this;
    this.line = new Line(parts, {
      name,
      key: keys.line('flight'),
      script,
      // Each call waits for a result that lands after it first asked.
      order: 'caller',
      isStrict: false,
      size: 1,
      // A waiter must look for a result before it runs.
      serves: 'by call',
      keys: (attempt) => (attempt ? flightKeys(keys) : [keys.main]),
      args: (attempt) => (attempt ? this.attemptArgs() : [keys.lockChannel, keys.own('forgotten')]),
      read: (reply) => this.read(reply),
    });
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    const outer = findHold(context, this.lockId);
    if (outer === undefined) return this.holds.acquire(this, terms, undefined, outcome);
    const { name } = this;
    const message = `${quote(name)} was asked for from within its own function, and would wait for itself.`;
    outcome.onFailed(outer.checkEnding() ?? new LeaseholdError('LOCK_ALREADY_HELD', message, name));
  }

  async describeHolders(): Promise<string> {
    const runner = await this.holders.holdersOf(this.keys);
    return runner && ` It is being run by ${runner}.`;
  }

  override renew(owner: string, ttl: number): Operation<boolean> {
    const args = [owner, ttl, this.keys.own('forgotten'), this.linger];
    return this.operation('renew', args).giving(stillHeld);
  }

  /** An earlier attempt has no part in the result. */
  override undo(owner: string): Operation<unknown> {
    return this.line.release(owner);
  }

  release(owner: string, _keep: number, isMember = false): Operation<ReleaseResult> {
    const { name, keys, keep, linger, produced } = this;
    if (produced === undefined) return this.line.release(owner, isMember);
    const ranFor = Math.ceil(this.clock.now() - this.askedAt);
    const args = [keys.line('flight'), owner, keys.lockChannel, keep, linger, ranFor, produced];
    // A failover that lost the result would have the work done again.
    return new Operation(script, 'land', name, flightKeys(keys), args)
      .giving(releaseResult)
      .replicated();
  }

  protected operation(action: string, args: Argument[]): Operation {
    return new Operation(script, action, this.name, [this.keys.main], args);
  }

  /**
   * Another's result comes as a refusal, which waits for no replica: a waiter that a lagging one kept
   * beyond the result's life would do the work again. A count of replicas asks for it as a grant.
   */
  private get sharedAs(): number {
    return this.transport.connection.replicas ? 0 : -1;
  }

  private get linger(): number {
    return lingerOf(this.transport);
  }

  private attemptArgs(): Argument[] {
    this.askedAt = this.clock.now();
    return [this.keys.lockChannel, this.linger, this.callId, this.sharedAs, ...(this.stale ?? [])];
  }

  private read(reply: Reply): AttemptResult {
    const [, howShared, runner = '', sent, , stale = ''] = (reply as string[]).map(String);
    this.received = undefined;
    if (howShared !== 'shared' && howShared !== 'as before') {
      const result = lineResult(reply);
      if (!result.isGranted) this.stale ??= [stale];
      return result;
    }
    this.received = textFrom(runner, sent);
    // The request that it was sent with has failed.
    return this.received === undefined ? ASK_AGAIN : SHARED;
  }
}
