// What attempts and releases ask and answer. prelude.lua and line.lua lay down the replies.
import { numberAt, type Operation, type Reply } from '../redis/protocol/operation.js';

export const NOT_HELD = -1;

/** One try to acquire. */
export interface Attempt {
  /** Who is asking. It changes after a try whose outcome is unknown, which is then undone. */
  readonly owner: string;
  /** The TTL to ask for; 0 for something that is not leased. */
  readonly ttl: number;
  /** Whether the caller will wait if it is refused. */
  readonly staying: boolean;
}

export interface AttemptResult {
  readonly isGranted: boolean;
  /** What a grant is worth: a fencing token, a number of permits, or 0. */
  readonly value: number;
  /** After a refusal, in how many milliseconds to try again even if nothing is published. */
  readonly retryIn: number;
  /** How much of something shared is left for this client's other waiters. */
  readonly room: number;
  /** The arrival of a refused waiter's place: 0 if it has none, below 0 if Redis can keep no line. */
  readonly arrival: number;
  /** Whether its place was gone, and has been taken again. */
  readonly hadLostPlace?: boolean;
  /** Whether it was free, and refused only to leave it to others. A last attempt would get it. */
  readonly isOnOffer?: boolean;
  /** Why it is of no use to try again, if that is so. */
  readonly error?: Error;
  /** Whether a grant is another's result, which leaves the caller nothing to hold. */
  readonly isAnswer?: boolean;
  /** Tells Redis that the caller has heard of its grant. It may arrive late, or never. */
  readonly confirmation?: Operation<unknown>;
  /** Clears what an undo would have needed. It is sent only if no copy of the attempt can follow. */
  readonly cleanUp?: Operation<unknown>;
}

export interface ReleaseResult {
  readonly wasHeld: boolean;
  /** How many subscribers heard of it, where no line was served. */
  readonly receivers: number;
}

export interface HandOverResult extends AttemptResult {
  readonly release: ReleaseResult;
}

// The usual answers, which then cost no object.
const GRANTED: AttemptResult = { isGranted: true, value: 0, retryIn: 0, room: 0, arrival: 0 };
export const RELEASED: ReleaseResult = { wasHeld: true, receivers: 0 };

/** Reads the number that every attempt's reply starts with. */
export function attemptResult(reply: Reply): AttemptResult {
  const first = numberAt(reply, 0);
  if (first === 0) return GRANTED;
  return first > 0
    ? { ...GRANTED, value: first }
    : { ...GRANTED, isGranted: false, retryIn: -first };
}

export function lineResult(reply: Reply): AttemptResult {
  const { isGranted, value, retryIn } = attemptResult(reply);
  const [room, arrival] = [numberAt(reply, 2), numberAt(reply, 3)];
  return { isGranted, value, retryIn, room, arrival, hadLostPlace: numberAt(reply, 4) === 1 };
}

export function releaseResult(reply: Reply): ReleaseResult {
  if (reply === 0) return RELEASED;
  return { wasHeld: reply !== NOT_HELD, receivers: Math.max(numberAt(reply, 0), 0) };
}
