import { checkTtl, isRecord, mustBe } from '../../api/options/checks.js';
import { checkUnit } from '../../api/options/units.js';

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
