import { LeaseholdError } from '../errors.js';
import { quote } from '../../util/quote.js';

const LONGEST_NAME = 64 * 1024;
// Over 3,000 years, and still exact in Lua when it is added to the current time.
const LONGEST_TIME = 1e14;
// A shorter lease would be used up by the round trip and the safety margin.
const SHORTEST_LEASE = 10;

function describe(value: unknown): string {
  // A URL in the wrong place may hold a password.
  if (typeof value === 'string' && /@|:\/\/|password=/i.test(value)) return 'a string';
  if (typeof value === 'string' && /lh1\./i.test(value))
    return 'a ticket, which goes in { ticket }';
  if (typeof value === 'string') return `the string ${quote(value)}`;
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'an array';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

export function invalid(message: string, lockName?: string): LeaseholdError {
  return new LeaseholdError('INVALID_ARGUMENT', message, lockName);
}

export function mustBe(argument: string, wanted: string, got: unknown, lockName?: string): never {
  throw invalid(`${argument} must be ${wanted}, but is ${describe(got)}.`, lockName);
}

/** Settings often come from the environment, where a number is text. */
export function numberIn(value: unknown): unknown {
  return typeof value === 'string' && /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
}

/**
 * UTF-8 turns every lone surrogate into the same character, so different names would share a key.
 */
export function checkWellFormed(text: string, argument: string, lockName?: string): void {
  if (text.isWellFormed()) return;
  const message = `${argument} has a lone surrogate, as when text is cut in the middle of an emoji. Cut it elsewhere.`;
  throw invalid(message, lockName);
}

/** A name, token or other text that goes to Redis. */
export function checkText(value: unknown, argument: string, lockName?: string): string {
  if (typeof value !== 'string' || value === '') {
    mustBe(argument, 'a non-empty string', value, lockName);
  }
  if (value.length > LONGEST_NAME / 3 && Buffer.byteLength(value) > LONGEST_NAME) {
    throw invalid(`${argument} must be at most 64 KiB. Hash a longer one.`, lockName);
  }
  checkWellFormed(value, argument, lockName);
  return value;
}

export function checkFunction(value: unknown, argument: string, lockName?: string): void {
  if (typeof value !== 'function') mustBe(argument, 'a function', value, lockName);
}

export function checkFlag(
  value: unknown,
  argument: string,
  lockName?: string,
): boolean | undefined {
  if (value === undefined || typeof value === 'boolean') return value;
  return mustBe(argument, 'true or false', value, lockName);
}

/** One of a few words, in any letter case and with any spaces around it. */
export function checkChoice<Choice extends string>(
  value: unknown,
  argument: string,
  choices: readonly Choice[],
): Choice {
  const word = typeof value === 'string' ? value.trim().toLowerCase() : undefined;
  const wanted = `one of ${choices.map((choice) => `'${choice}'`).join(', ')}`;
  return choices.find((choice) => choice === word) ?? mustBe(argument, wanted, value);
}

export function checkSignal(value: unknown, lockName?: string): AbortSignal | undefined {
  if (value === undefined || value instanceof AbortSignal) return value;
  return mustBe('signal', 'an AbortSignal', value, lockName);
}

/** Whether a value is a `{ … }`, in any realm: an AbortSignal or a Date has no options to read. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

const NO_OPTIONS = Object.freeze({});

export function checkOptions<Key extends string>(
  value: unknown,
  known: readonly Key[],
  lockName?: string,
): Partial<Record<Key, unknown>> {
  if (value === undefined) return NO_OPTIONS;
  if (!isRecord(value)) mustBe('options', 'an object', value, lockName);
  for (const key in value) {
    if (!known.includes(key as Key)) {
      throw invalid(`Unknown option ${quote(key)}. Use: ${known.join(', ')}.`, lockName);
    }
  }
  return value as Partial<Record<Key, unknown>>;
}

/** Whole milliseconds, or 0 for a time that is absent or not positive. */
export function checkTime(value: unknown, argument: string, lockName?: string, unit = 1): number {
  if (value === undefined) return 0;
  if (typeof value !== 'number' || Number.isNaN(value)) {
    mustBe(argument, 'a number', value, lockName);
  }
  if (value <= 0) return 0;
  // 1.1 * 1000 is a hair over 1100, which must not round up.
  return Math.ceil(unit === 1 ? value : Number((value * unit).toPrecision(15)));
}

/** Like {@link checkTime}, for a time that becomes a TTL in Redis. */
export function checkTtl(value: unknown, argument: string, lockName?: string, unit = 1): number {
  const ttl = checkTime(value, argument, lockName, unit);
  if (ttl > LONGEST_TIME) mustBe(argument, `at most ${LONGEST_TIME} ms`, ttl, lockName);
  return ttl;
}

/** A usable lease in milliseconds, or 0 for the watchdog. */
export function checkLease(value: unknown, argument: string, lockName?: string, unit = 1): number {
  const lease = checkTtl(value, argument, lockName, unit);
  if (lease > 0 && lease < SHORTEST_LEASE) {
    mustBe(argument, `at least ${SHORTEST_LEASE} ms (times are milliseconds)`, lease, lockName);
  }
  return lease;
}

/** Checks a lease for a call that cannot use the watchdog, and so needs a positive one. */
export function checkFixedLease(
  value: unknown,
  argument: string,
  lockName: string | undefined,
  unit = 1,
): number {
  const lease = checkLease(value, argument, lockName, unit);
  return lease > 0 ? lease : mustBe(argument, 'a positive number', value, lockName);
}
