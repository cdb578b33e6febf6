import type { Line, LineChannels, LineResult, Standing } from '../../line/line.js';
import type { Attempt, ReleaseResult } from '../../line/waitable.js';
import type { KeyText } from '../../redis/protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import hashLua from '../shared/hash.lua.js';
import javaHolderLua from '../shared/java-holder.lua.js';
import placesLua from '../shared/places.lua.js';
import { releaseResult, yesOrNo } from '../../lease/results.js';
import fairLua from './fair.lua.js';
import javaQueueLua from './java-queue.lua.js';
import { channelsOf, flagsOf, lineResult, offerWindow, placeOf } from './mutex-line.js';
import { BaseMutex } from './mutex.js';
import mutexLua from './mutex.lua.js';
import turnsLua from './turns.lua.js';

const script = new Script(
  hashLua,
  mutexLua,
  placesLua,
  turnsLua,
  javaHolderLua,
  javaQueueLua,
  fairLua,
).withUndeclaredKeys();

// A call with no wait takes no place, so nothing is ever granted to it directly.
const NEWCOMER: Standing = { lease: 0, arrival: 0, heardOutsider: false, follows: false };

interface TurnResult extends LineResult {
  /** After a refusal, whether the waiter is at the front. */
  readonly isFirst: boolean;
}

function turnResult(reply: Reply): TurnResult {
  return { ...lineResult(reply), isFirst: numberAt(reply, 1) === 1 };
}

/** The mutex behind a queue in Redis, where each waiter has its own place. See fair.lua. */
export class FairMutex extends BaseMutex<TurnResult> {
  readonly kind = 'fair';
  readonly queue = `fair ${this.lockId}`;
  readonly polls = false;
  readonly keepsOrder = true;
  private readonly queueKeys = [this.keys.main, this.keys.own('queue'), this.keys.own('alive')];

  get line(): Line {
    return {
      key: this.keys.main,
      channels: (): LineChannels => ({ ...channelsOf(this, 'queue'), java: this.javaChannel }),
      acquire: (attempt, standing) => this.acquire(attempt, standing),
      release: (holder) => this.release(holder, 0),
      leave: (owner, standing) => this.inTurn('leaveQueue', [placeOf(owner, standing)]),
    };
  }

  channels(_ticket: string, { isFirst }: TurnResult): readonly KeyText[] {
    const { own, lock } = channelsOf(this, 'queue');
    // Plain holders and Java's know nothing of the queue, so the front must hear their releases.
    return isFirst ? [own, lock, this.javaChannel] : [own];
  }

  acquire(attempt: Attempt, standing = NEWCOMER): Operation<TurnResult> {
    const { owner, ttl } = attempt;
    const place = placeOf(owner, standing);
    // An attempt would take another connection than the release, which could overtake it.
    if (standing.isPromoted && this.transport.connection.awaitsReplicas(this.keys.main)) {
      const args = [place, standing.arrival];
      return new Operation(script, 'lead', this.name, this.queueKeys, args).giving(turnResult);
    }
    const args = [place, ttl, standing.arrival, flagsOf(attempt, standing), this.traits.tokenTtl];
    const operation = standing.follows
      ? new Operation(script, 'follow', this.name, this.queueKeys, [place])
      : this.inTurn('acquireInTurn', args, this.fenced ? this.keys.fencingToken : undefined);
    return operation.giving(turnResult).replicated();
  }

  release(owner: string, keep: number): Operation<ReleaseResult> {
    return this.inTurn('releaseInTurn', keep > 0 ? [owner, keep] : [owner]).giving(releaseResult);
  }

  forceUnlock(): Operation<boolean> {
    return this.inTurn('forceUnlockInTurn', [this.keys.readWriteChannel], this.newReceipt())
      .giving(yesOrNo)
      .withReceipt();
  }

  /** Where Java wakes our place in its own queue. See java-queue.lua. */
  private get javaChannel(): string {
    return `${this.keys.lockChannel.toString()}:leasehold`;
  }

  private inTurn(action: string, args: Argument[], lastKey?: KeyText): Operation {
    const { queueKeys, keys, transport } = this;
    const window = transport.connection.countsSubscribers ? offerWindow(this) : 0;
    const allKeys = lastKey === undefined ? queueKeys : [...queueKeys, lastKey];
    const allArgs = [keys.ownSuffix, keys.lockChannel, window, ...args];
    return new Operation(script, action, this.name, allKeys, allArgs);
  }
}
