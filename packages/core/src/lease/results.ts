// Reads the answers that prelude.lua lays down for every script.
import type { Description, UpdateResult } from './leased.js';
import { NOT_HELD } from '../line/results.js';
import { numberAt, type Reply } from '../redis/protocol/operation.js';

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
