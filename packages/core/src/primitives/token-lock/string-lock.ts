import { invalid } from '../../api/options/checks.js';
import type { Context } from '../../context/storage.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import { stillHeld } from '../../lease/leased.js';
import type { Outcome } from '../../line/resource.js';
import {
  type Attempt,
  type AttemptResult,
  attemptResult,
  type ReleaseResult,
  releaseResult,
} from '../../line/results.js';
import type { Terms } from '../../line/terms.js';
import type { LockParts } from '../../lock/lock-resource.js';
import { SingleLock } from '../../lock/single-lock.js';
import type { KeyText } from '../../redis/protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import tokenHoldLua from './token-hold.lua.js';

const script = new Script(tokenHoldLua);
const ON_OFFER = 1;

function holdResult(reply: Reply): AttemptResult {
  const result = attemptResult(reply);
  return numberAt(reply, 1) === ON_OFFER ? { ...result, isOnOffer: true } : result;
}

/** The token lock as threads hold it: a string key whose value is the owner. */
export class StringLock extends SingleLock {
  readonly kind = 'token';
  readonly shared = false;
  readonly reentrant = true;
  /** Other SET NX PX clients take no place in a line, and release without a word. */
  readonly line = undefined;
  override readonly polls = true;
  readonly queue = this.lockId;

  constructor(parts: LockParts, name: string, hasPrefix: boolean) {
    const keys = parts.names.keysOf(name, hasPrefix);
    // Known by its key, which one name with the prefix and another without may both spell.
    super(parts, name, 'token', keys, parts.names.lockId('token', keys.main));
  }

  override take(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    if (terms.ticket === undefined) return super.take(terms, context, outcome);
    outcome.onFailed(invalid('A token lock has no tickets. Pass on its token instead.', this.name));
  }

  override channels(): readonly KeyText[] {
    return [this.channel];
  }

  acquire({ owner, ttl, staying }: Attempt): Operation<AttemptResult> {
    const operation = this.operation('acquireHold', [owner, ttl, Number(staying)], true);
    return operation.giving(holdResult).replicated();
  }

  release(owner: string, keep: number): Operation<ReleaseResult> {
    return this.operation('releaseHold', [owner, this.channel, keep], true).giving(releaseResult);
  }

  /** A string has no room for a count, so the levels of re-entry are known to their process alone. */
  holdCount(owner: string): Operation<number> {
    return this.renew(owner, 0).giving((reply) => Number(stillHeld(reply)));
  }

  operation(action: string, args: Argument[], countsUsage = false): Operation {
    const { keys } = this;
    const all = [keys.main, keys.own('taker'), ...(countsUsage ? [keys.own('usage')] : [])];
    return new Operation(script, action, this.name, all, args);
  }
}
