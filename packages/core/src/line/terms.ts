import type { Clock } from '@leasehold/watchdog';
import type { Resolver } from '../context/await-chain.js';
import type { ContextHold } from '../context/context-hold.js';
import { currentContext } from '../context/context.js';
import type { Context } from '../context/storage.js';
import { NO_TASK } from '../api/options/task.js';

/** Ends the wait of a call that its holder has since come to await. It is no failure. */
export const REENTERS_INSTEAD = Symbol('re-enters instead');

/** What a caller asked for, checked and in milliseconds. */
export class Terms {
  /** When the call was made, by the clock's `now`. A group's members have the group's. */
  startedAt: number;
  /** When the wait ends, by the clock's `now`. */
  readonly deadline: number;
  task = NO_TASK;
  maxWaiters = Infinity;
  /** What the caller passed to claim a lock that was handed off. */
  ticket: string | undefined = undefined;
  /** Whether its caller can do without this lock, as with one member of a RedLock. */
  isDispensable = false;
  /** Whether the caller has said nothing of how long it will wait. */
  hasNoWait: boolean;
  /** Settles the caller's promise, and so leads to the functions that await the call. */
  resolver: Resolver | undefined = undefined;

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
    this.startedAt = clock.now();
    this.deadline = this.startedAt + wait;
    this.hasNoWait = wait === Infinity;
  }
}
