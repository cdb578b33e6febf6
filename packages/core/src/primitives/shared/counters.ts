import type { Attempt } from '../../line/waitable.js';
import { checkTtl, isRecord, mustBe } from '../../api/options/checks.js';
import { checkUnit } from '../../api/options/units.js';
import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import type { WaitParts } from './parts.js';

const FARTHEST = 7;
const LAST_WAITER = { staying: true, hasCompany: false };

/** Java reads a semaphore's count as an `int`. */
const MOST_PERMITS = 2 ** 31 - 1;

export function checkCount(
  value: unknown,
  argument: string,
  name: string,
  least = 0,
  most = MOST_PERMITS,
): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) {
    return value;
  }
  return mustBe(argument, `a whole number from ${least} to ${most}`, value, name);
}

/** How long a semaphore is to last, or 0 for ever. */
export function checkLife(ttl: unknown, unit: unknown, name: string): number {
  const life = checkTtl(ttl, 'ttl', name, checkUnit(unit, name));
  return ttl === undefined || life > 0 ? life : mustBe('ttl', 'a positive number', ttl, name);
}

/** The argument of `addPermits`, which takes permits away if it is negative. */
export function checkChange(value: unknown, name: string): number {
  return checkCount(value, 'permits', name, -MOST_PERMITS);
}

/** The unchecked `permits` of a call's options, if it has any. */
export function permitsIn(options: unknown): unknown {
  return isRecord(options) ? options.permits : undefined;
}

export function semaphoreChannel(keys: Keys): KeyText {
  return keys.semaphoreChannel;
}

/** What counter-outsiders.lua knows our waiters by. */
export function badgeOf(keys: Keys): string {
  return `${keys.semaphoreChannel.toString()}:leasehold`;
}

/** What counter-line.lua needs to give a client its turn. */
export function turnOf(
  { names, transport }: Pick<WaitParts, 'names' | 'transport'>,
  keys: Keys,
  { staying, hasCompany }: Pick<Attempt, 'staying' | 'hasCompany'> = LAST_WAITER,
): KeyText {
  if (!staying) return '';
  // Its window is 4 ms, doubled this many times.
  const distance = Math.min(Math.ceil(Math.log2(1 + transport.roundTrip / 2)), FARTHEST);
  const client = `${distance}${hasCompany ? '+' : ''} ${names.clientId}`;
  const { ownSuffix } = keys;
  // Spelt before the endpoint is known, it could name keys in another slot than the request's own.
  const spell = (): string => `${client} ${ownSuffix.toString()}`;
  return typeof ownSuffix === 'string' ? spell() : { toString: spell };
}
