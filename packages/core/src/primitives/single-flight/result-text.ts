import { LeaseholdError } from '../../api/errors.js';
import { quote } from '../../util/quote.js';

/** Redis serves nobody else while it copies a result. */
const LARGEST_RESULT = 1024 * 1024;
// What a function that returns nothing leaves. It is not JSON, so no other result reads the same.
const NOTHING = 'undefined';
// What stands in for a result that cannot be shared, with the reason after it. It is not JSON
// either, so that a reader that does not know it fails too.
const UNSHAREABLE = 'unshareable ';
const LONGEST_REASON = 500;

/** What a value is, if JSON would drop it or turn it into something empty without a word. */
function whatIsLost(value: unknown, isItem: boolean): string | undefined {
  if (value === undefined) return isItem ? 'undefined' : undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
  return /^(Object|Array|String|Boolean|Null)$/.test(type) ? undefined : `a value of type ${type}`;
}

function refuseLosses(this: unknown, key: string, value: unknown): unknown {
  const lost = whatIsLost(value, Array.isArray(this));
  if (lost === undefined) return value;
  throw new TypeError(key === '' ? `it is ${lost}` : `it has ${lost} at ${quote(key)}`);
}

function reasonOf(error: unknown): string {
  const message = error instanceof Error ? String(error.message) : 'a toJSON() threw';
  return message.slice(0, LONGEST_REASON).split('\n')[0] as string;
}

function unshareable(name: string, why: string): string {
  return `${UNSHAREABLE}The result for ${quote(name)} ${why}.`;
}

/** Never throws: the work is done, and a run that left nothing behind would be done again. */
export function encodeResult(result: unknown, name: string): string {
  let text: string;
  try {
    text = JSON.stringify(result, refuseLosses) ?? NOTHING;
  } catch (error) {
    return unshareable(name, `is not JSON: ${reasonOf(error)}`);
  }
  const size = Buffer.byteLength(text);
  if (size <= LARGEST_RESULT) return text;
  return unshareable(name, `must be at most 1 MiB of JSON, but has ${size} bytes`);
}

export function decodeResult(text: string, name: string): unknown {
  if (text.startsWith(UNSHAREABLE)) {
    const message =
      `${text.slice(UNSHAREABLE.length)} The function has run and its work is done, so do not ` +
      'run it again. Make it return plain JSON.';
    throw new LeaseholdError('INVALID_ARGUMENT', message, name);
  }
  try {
    return text === NOTHING ? undefined : JSON.parse(text);
  } catch (error) {
    const message = `The result that Redis has for ${quote(name)} is not JSON, so something else wrote it.`;
    throw new LeaseholdError('KEY_CONFLICT', message, name, error);
  }
}
