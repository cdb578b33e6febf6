import type { Attributes } from '@opentelemetry/api';

/** How a wait or a hold ended. */
export function ending(outcome: string, error?: unknown): Attributes {
  return { 'leasehold.outcome': outcome, ...errorType(error) };
}

export function notAcquired({ error, shared }: { error?: unknown; shared?: true }): Attributes {
  if (shared) return ending('shared');
  return ending(error === undefined ? 'busy' : 'failed', error);
}

/** An abort reason can be any value, and a metric label must have few. */
export function errorType(error: unknown): Attributes {
  if (error === undefined) return {};
  const { name, code } = Object(error) as { name?: unknown; code?: string };
  if (name === 'LeaseholdError') return { 'error.type': code };
  return { 'error.type': name === 'AbortError' || name === 'TimeoutError' ? name : '_OTHER' };
}
