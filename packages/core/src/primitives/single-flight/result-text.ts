import { LeaseholdError } from '../../api/errors.js';
import { quote } from '../../util/quote.js';

/** Redis serves nobody else while it copies a result. */
const LARGEST_RESULT = 1024 * 1024;
// What a function that returns nothing leaves. It is not JSON, so no other result reads the same.
const NOTHING = 'undefined';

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

function unfit(name: string, why: string, cause?: unknown): LeaseholdError {
  const message = `The result for ${quote(name)} ${why}. The function has run, but nothing was shared.`;
  return new LeaseholdError('INVALID_ARGUMENT', message, name, cause);
}

export function encodeResult(result: unknown, name: string): string {
  let text: string;
  try {
    text = JSON.stringify(result, refuseLosses) ?? NOTHING;
  } catch (error) {
    const [why] = (error instanceof Error ? error.message : 'a toJSON() threw').split('\n');
    throw unfit(name, `is not JSON: ${why}`, error);
  }
  const size = Buffer.byteLength(text);
  if (size <= LARGEST_RESULT) return text;
  throw unfit(name, `must be at most 1 MiB of JSON, but has ${size} bytes`);
}

export function decodeResult(text: string, name: string): unknown {
  try {
    return text === NOTHING ? undefined : JSON.parse(text);
  } catch (error) {
    const message = `The result that Redis has for ${quote(name)} is not JSON, so something else wrote it.`;
    throw new LeaseholdError('KEY_CONFLICT', message, name, error);
  }
}
