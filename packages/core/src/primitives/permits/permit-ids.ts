import { invalid, mustBe } from '../../api/options/checks.js';
import { permitIdStart } from '../../lease/records/record-ids.js';
import type { Names } from '../../redis/protocol/names.js';

const ID_LENGTH = 32;
const ID = /^[0-9a-f]{32}$/i;

/** One script handles all the ids of a call, and blocks Redis while it does. */
export const MOST_PERMITS_AT_ONCE = 10_000;

/** The ids of one call, joined, which is how they travel to Lua. Each ends in 56 random bits. */
export function newIds(count: number, names: Names): string {
  const start = permitIdStart(names.newOwner());
  let joined = '';
  for (let index = 0; index < count; index++) {
    const uuid = names.random.uuid();
    joined += start + uuid.slice(0, 2) + uuid.slice(-12);
  }
  return joined;
}

export function splitIds(joined: string): string[] {
  const ids = [];
  for (let at = 0; at < joined.length; at += ID_LENGTH) ids.push(joined.slice(at, at + ID_LENGTH));
  return ids;
}

/** Whether it is text that no permit can have for its id. */
export function isMalformed(value: unknown): boolean {
  return typeof value === 'string' && !ID.test(value);
}

export function checkId(value: unknown, name: string): string {
  if (typeof value === 'string' && ID.test(value)) return value.toLowerCase();
  return mustBe('permitId', 'the 32 hex digits that acquire gave', value, name);
}

/** One id, or an array of them. */
export function checkIds(value: unknown, name: string): string[] {
  if (!Array.isArray(value)) return [checkId(value, name)];
  if (value.length === 0 || value.length > MOST_PERMITS_AT_ONCE) {
    const message = `permitIds must have 1 to ${MOST_PERMITS_AT_ONCE} ids, but has ${value.length}.`;
    throw invalid(message, name);
  }
  const ids = Array.from(value, (id) => checkId(id, name));
  if (new Set(ids).size < ids.length) throw invalid('permitIds must not repeat an id.', name);
  return ids;
}
