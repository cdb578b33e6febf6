import { LeaseholdError } from '@leasehold/core';

/** What the history says of a call that failed. */
export function outcomeOf(error: unknown): string {
  if (!(error instanceof LeaseholdError)) return String(error);
  return ['REDIS_REFUSED', 'KEY_CONFLICT'].includes(error.code)
    ? `${error.code}: ${error.message}`
    : error.code;
}
