import type { HoldRecord } from '../history.js';

/** Each check, and the promise that it tests. */
export const CHECKS = {
  exclusion: 'no two holders were valid at once',
  notice: 'holders heard of a loss in time',
  fencing: 'no fenced write was lost',
  tokens: 'tokens rose',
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

export function describeHold({ id, from, until }: HoldRecord): string {
  return `${id} (valid ${time(from)} to ${time(until)})`;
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
