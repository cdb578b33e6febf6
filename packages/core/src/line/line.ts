import type { Operation } from '../redis/protocol/operation.js';
import type { Attempt, AttemptResult, HandOverResult, ReleaseResult } from './attempt.js';

/** What a waiter that is frozen or cut off costs the others. turns.lua has the same number. */
const PROVISIONAL_LEASE = 2_000;

/** The lease of a direct grant that its owner must claim, with an attempt, before its code starts. */
export function provisionalLease(ttl: number): number {
  return Math.min(ttl, PROVISIONAL_LEASE);
}

export interface LineChannels {
  /** Where everybody hears that the lock is free. */
  readonly lock: string;
  /** Where members hear within how long to attempt, in place of the next message on `lock`. */
  readonly members: string;
  /** Where this client alone hears of a grant, as "<owner> <lease>", or else is woken. */
  readonly own: string;
  /** Where Java wakes members, if that is not on `lock`. */
  readonly java?: string;
}

/** What an attempt in line says of its waiter. */
export interface Standing {
  /** The longest lease that a release may grant it. With the owner, it names the place. */
  readonly lease: number;
  /** From an earlier refusal, to keep that place; or 0; or below 0, how many microseconds ago it came. */
  readonly arrival: number;
  /** Whether a party outside the line has released since the last attempt. */
  readonly heardOutsider: boolean;
  /** Whether it only takes a place, behind another waiter of this client. */
  readonly follows: boolean;
  /** Whether it has followed until now, and is its client's first. */
  readonly isPromoted?: boolean;
  /** Whether its client has just released without a seat, to others who may still be on their way. */
  readonly yields?: boolean;
}

export interface LineResult extends AttemptResult {
  /** The place that a refused waiter has: 0 if none, and below 0 if Redis cannot keep the line. */
  readonly arrival: number;
}

export type HandOverInLine = HandOverResult & LineResult;

/** A queue of waiters in Redis, to the first of which a release grants the lock directly. */
export interface Line {
  /** The lock's key. */
  readonly key: string;
  channels(): LineChannels;
  /** It also claims a grant, and is the only attempt that may be made for an owner with a place. */
  acquire(attempt: Attempt, standing: Standing): Operation<LineResult>;
  /** Releases `holder` and attempts in one step. */
  handOver?(
    holder: string,
    attempt: Attempt,
    standing: Standing,
    goesFirst: boolean,
  ): Operation<HandOverInLine>;
  release(holder: string): Operation<ReleaseResult>;
  /** Gives up a place, and whatever was granted to it. */
  leave(owner: string, standing: Standing): Operation<unknown>;
}
