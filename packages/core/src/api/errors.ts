import { quote } from '../util/quote.js';

/** What went wrong. The API reference says what to do about each. */
export type ErrorCode =
  | 'LOCK_TIMEOUT'
  | 'LOCK_LOST'
  | 'LOCK_NOT_HELD'
  | 'LOCK_ALREADY_HELD'
  | 'DEADLOCK'
  | 'TOO_MANY_WAITERS'
  | 'REDIS_UNAVAILABLE'
  | 'REDIS_REFUSED'
  | 'REPLICATION_FAILED'
  | 'KEY_CONFLICT'
  | 'CLIENT_CLOSED'
  | 'INVALID_ARGUMENT';

const BRAND = Symbol.for('leasehold error');

/** Every error that Leasehold raises. Branch on {@link LeaseholdError.code}. */
export class LeaseholdError extends Error {
  /** Always 'LeaseholdError'. */
  override readonly name = 'LeaseholdError';

  constructor(
    /** What went wrong. */
    readonly code: ErrorCode,
    message: string,
    /** The name of the lock, if the error concerns one. */
    readonly lockName?: string,
    cause?: unknown,
  ) {
    super(message, cause === undefined ? undefined : { cause });
  }
}

// So that `instanceof` also knows the errors of any other copy of this package.
Object.defineProperty(LeaseholdError.prototype, BRAND, { value: true });
Object.defineProperty(LeaseholdError, Symbol.hasInstance, {
  value(this: typeof LeaseholdError, value: unknown): boolean {
    if (this === LeaseholdError)
      return typeof value === 'object' && value !== null && BRAND in value;
    return Function.prototype[Symbol.hasInstance].call(this, value);
  },
});

export function clientClosed(name: string): LeaseholdError {
  const message = `The client is closed, so ${quote(name)} is out of reach. Create a new client.`;
  return new LeaseholdError('CLIENT_CLOSED', message, name);
}

export function lockTimeout(name: string, wait: number, hint = ''): LeaseholdError {
  const message = `${quote(name)} was still taken after ${wait} ms. Wait longer, or try later.`;
  return new LeaseholdError('LOCK_TIMEOUT', message + hint, name);
}

export function lockNotHeld(name: string, hint = ''): LeaseholdError {
  const message = `The calling thread does not hold ${quote(name)}. Unlock only what you locked.`;
  return new LeaseholdError('LOCK_NOT_HELD', message + hint, name);
}

export function lockLost(name: string, why: string, cause?: unknown): LeaseholdError {
  const message = `The hold on ${quote(name)} is lost: ${why}. Stop the work; another may hold it now.`;
  return new LeaseholdError('LOCK_LOST', message, name, cause);
}

export function isLoss(error: unknown): error is LeaseholdError {
  return error instanceof LeaseholdError && error.code === 'LOCK_LOST';
}

const finalErrors = new WeakSet<LeaseholdError>();

/** Marks an error as not worth a retry, even if its code is that of an outage. */
export function asFinal(error: LeaseholdError): LeaseholdError {
  finalErrors.add(error);
  return error;
}

/** Whether the same request may succeed if it is simply made again. */
export function isTransient(error: LeaseholdError): boolean {
  if (finalErrors.has(error)) return false;
  return error.code === 'REDIS_UNAVAILABLE' || error.code === 'REPLICATION_FAILED';
}

function causeSays({ cause }: LeaseholdError, pattern: RegExp): boolean {
  return cause instanceof Error && pattern.test(cause.message);
}

/** Whether Redis refuses writes because it is out of memory or cannot save to disk. */
export function isOutOfSpace(error: LeaseholdError): boolean {
  return causeSays(error, /\b(MISCONF|OOM)\b/);
}

/**
 * Whether Redis may accept the same request later: it is out of space, or a password is changing.
 */
export function isTemporaryRefusal(error: LeaseholdError): boolean {
  return isOutOfSpace(error) || causeSays(error, /\b(NOAUTH|WRONGPASS|invalid password)\b/);
}

/** Whether Redis was refusing every write, so that the request changed nothing. */
export function wroteNothing(error: LeaseholdError): boolean {
  return causeSays(error, /\b(MISCONF|NOREPLICAS|READONLY|LOADING|BUSY)\b/);
}
