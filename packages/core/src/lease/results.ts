// Reads the answers that prelude.lua lays down for every script.
import type { Description, UpdateResult } from './leasable.js';
import type { AttemptResult, HandOverResult, ReleaseResult } from '../line/waitable.js';
import { numberAt, type Reply } from '../redis/protocol/operation.js';

const NOT_HELD = -1;
// The usual answers, which then cost no object.
const GRANTED: AttemptResult = { isGranted: true, value: 0, room: 0, retryIn: 0 };
const RELEASED: ReleaseResult = { wasHeld: true, receivers: 0 };

/** A number; if granted, it may be followed by how many more would fit, and when to try if none. */
export function attemptResult(reply: Reply): AttemptResult {
  if (reply === 0) return GRANTED;
  const first = numberAt(reply, 0);
  return first < 0
    ? { isGranted: false, value: 0, room: 0, retryIn: -first }
    : { isGranted: true, value: first, room: numberAt(reply, 1), retryIn: numberAt(reply, 2) };
}

/** The attempt's number, the release's, and for something shared, when to try for the next waiter. */
export function handOverResult(reply: Reply): HandOverResult {
  const { isGranted, value, retryIn } = attemptResult(reply);
  return { isGranted, value, room: 0, retryIn, release: releaseResult(numberAt(reply, 1)) };
}

export function releaseResult(reply: Reply): ReleaseResult {
  if (reply === 0) return RELEASED;
  return { wasHeld: reply !== NOT_HELD, receivers: Math.max(numberAt(reply, 0), 0) };
}

export function updateResult(reply: Reply): UpdateResult {
  return { isHeld: reply !== NOT_HELD, token: numberAt(reply, 0) };
}

export function description(reply: Reply): Description {
  return {
    ttl: numberAt(reply, 0),
    isLocked: numberAt(reply, 1) === 1,
    holdCount: numberAt(reply, 2),
  };
}

export const stillHeld = (reply: Reply): boolean => reply !== NOT_HELD;

export const yesOrNo = (reply: Reply): boolean => reply === 1;
