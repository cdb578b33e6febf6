import type { Clock } from '@leasehold/watchdog';
import type { ContextHold } from '../../context/context-hold.js';
import { currentContext } from '../../context/context.js';
import type { Context } from '../../context/storage.js';
import { NO_TASK } from '../../options/task.js';

/** What a caller asked for, checked and in milliseconds. */
export class Terms {
  /** When the wait ends, by the clock's `now`. */
  readonly deadline: number;
  task = NO_TASK;
  /** What the caller passed to claim a lock that was handed off. */
  ticket: string | undefined = undefined;
  /** Whether its caller can do without this lock, as with one member of a RedLock. */
  isDispensable = false;

  constructor(
    clock: Pick<Clock, 'now'>,
    /** 0 is one attempt. */
    readonly wait: number,
    /** 0 is the watchdog. */
    readonly lease = 0,
    readonly signal: AbortSignal | undefined = undefined,
    readonly minHold = 0,
    /** The key's least TTL. A group asks for it alone, as a roll-back must not honour `minHold`. */
    readonly leastTtl = minHold,
    /** What the caller passed to re-enter. */
    readonly hold: ContextHold | undefined = undefined,
    readonly caller: Context | undefined = currentContext(),
  ) {
    this.deadline = wait === Infinity ? wait : clock.now() + wait;
  }
}
