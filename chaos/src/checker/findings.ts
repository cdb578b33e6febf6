import type { Call, HoldRecord, Span } from '../history.js';

/** Each check, and the promise that it tests. */
export const CHECKS = {
  exclusion: 'no two holders were valid at once',
  notice: 'holders heard of a loss in time',
  earlyStarts: 'a hold began ahead of its answer only where that is safe',
  wholeLease: 'no code started on a shorter lease than it asked for',
  replicas: 'no grant counted before the replica had it',
  fencing: 'no fenced write was lost',
  tokens: 'tokens rose',
  watchdog: 'the watchdog kept every hold, though the loop was blocked',
  stalls: 'a stall past maxStall freed the lock',
  reentry: 'a call that its holder awaited re-entered',
  maxHold: 'no hold outlived its maxHold',
  tickets: 'a ticket kept others out, and was good for one claim in time',
  deadlocks: 'every deadlock found was real and had one victim, and none stood long',
  tokenLock: 'extend and unlock said yes to the token that held the lock, and to no other',
  sizes: 'each caller kept to the size that it declared',
  semaphore: 'the counting semaphore neither made nor lost a permit',
  latch: 'a latch counted each count-down once, and opened at zero',
  elections: 'the leader was known, and candidates stood until one led',
  flights: 'a single flight ran once, and shared only a fresh and whole result',
  deadlines: 'every call kept its deadline',
  errors: 'no crash or unexpected error',
  recovery: 'every worker could lock after the last fault',
  leftovers: 'no subscription, timer or lock key was left',
} as const;

export interface Violation {
  readonly check: keyof typeof CHECKS;
  readonly detail: string;
}

export function time(milliseconds: number): string {
  return `${(milliseconds / 1_000).toFixed(3)} s`;
}

export function describeCall({ primitive, action, id, from }: Call): string {
  return `${primitive}: the ${action} ${id} at ${time(from)}`;
}

export function describeHold({ id, from, until }: HoldRecord): string {
  return `${id} (valid ${time(from)} to ${time(until)})`;
}

export function processOf({ id }: { id: string }): string {
  return id.split('#')[0] as string;
}

export function sharedTime(a: Span, b: Span): number {
  return Math.max(Math.min(a.until, b.until) - Math.max(a.from, b.from), 0);
}

export function timeWithin(spans: readonly Span[], within: Span): number {
  return spans.reduce((sum, span) => sum + sharedTime(span, within), 0);
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
