import type { Attempt, AttemptResult, ReleaseResult } from '../../engine/wait/waitable.js';
import type { KeyText } from '../../protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../protocol/operation.js';
import { Script } from '../../protocol/script.js';
import hashLua from '../shared/hash.lua.js';
import placesLua from '../shared/places.lua.js';
import { attemptResult, releaseResult, yesOrNo } from '../shared/results.js';
import fairLua from './fair.lua.js';
import { BaseMutex } from './mutex.js';
import mutexLua from './mutex.lua.js';

const script = new Script(hashLua, mutexLua, placesLua, fairLua);

interface TurnResult extends AttemptResult {
  /** After a refusal, the waiter's place in the queue, and whether that is the front. */
  readonly arrival: number;
  readonly isFirst: boolean;
}

function turnResult(reply: Reply): TurnResult {
  return {
    ...attemptResult(reply),
    arrival: numberAt(reply, 1),
    isFirst: numberAt(reply, 2) === 1,
  };
}

/** The mutex behind a queue in Redis, where each waiter keeps its own place. See fair.lua. */
export class FairMutex extends BaseMutex<TurnResult> {
  readonly kind = 'fair';
  readonly queue = undefined;
  readonly polls = false;
  private readonly queueKeys = [this.keys.main, this.keys.own('queue'), this.keys.own('alive')];
  private readonly turns = this.keys.own('turn', ':');

  channels(ticket: string, { isFirst }: TurnResult): readonly KeyText[] {
    const turn = this.keys.own('turn', `:${ticket}`);
    // Java and plain holders know nothing of the queue, and publish on the lock's channel only.
    return isFirst ? [turn, this.keys.lockChannel] : [turn];
  }

  acquire({ owner, ttl, ticket, staying, refusal }: Attempt<TurnResult>): Operation<TurnResult> {
    const arrival = refusal?.arrival ?? 0;
    const args = [owner, ttl, ticket, Number(staying), arrival, this.traits.tokenTtl];
    const tokenKey = this.fenced ? this.keys.fencingToken : undefined;
    return this.inTurn('acquireInTurn', args, tokenKey).giving(turnResult).replicated();
  }

  withdraw(ticket: string): Operation {
    return this.inTurn('withdraw', [ticket]);
  }

  release(owner: string, keep: number): Operation<ReleaseResult> {
    return this.inTurn('releaseInTurn', this.releaseArguments(owner, keep)).giving(releaseResult);
  }

  forceUnlock(): Operation<boolean> {
    const channels = [this.keys.lockChannel, this.keys.readWriteChannel];
    return this.inTurn('forceUnlockInTurn', channels, this.newReceipt())
      .giving(yesOrNo)
      .withReceipt();
  }

  private inTurn(action: string, args: Argument[], lastKey?: KeyText): Operation {
    const keys = lastKey === undefined ? this.queueKeys : [...this.queueKeys, lastKey];
    return new Operation(script, action, this.name, keys, [this.turns, ...args]);
  }
}
