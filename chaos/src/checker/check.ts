import type { History } from '../history.js';
import { checkDeadlines, checkErrors, checkRecovery } from './calls.js';
import { checkExclusion } from './exclusion.js';
import { checkFencing, checkTokens } from './fencing.js';
import type { Violation } from './findings.js';
import { checkNotice } from './losses.js';

export interface Verdict {
  readonly violations: Violation[];
  /** Overlaps that came of Redis losing a lock, and that the library handled as it should. */
  readonly overlapsByRedis: string[];
}

/** Judges a run by its history alone. */
export function check(history: History): Verdict {
  const exclusion = checkExclusion(history);
  const violations = [
    ...exclusion.violations,
    ...checkNotice(history),
    ...checkFencing(history),
    ...checkTokens(history),
    ...checkDeadlines(history),
    ...checkErrors(history),
    ...checkRecovery(history),
    ...history.leftovers.map((detail): Violation => ({ check: 'leftovers', detail })),
  ];
  // One late notice can be found through a restart and through each overlap that it led to.
  const distinct = new Map(violations.map((violation) => [violation.detail, violation]));
  return { violations: [...distinct.values()], overlapsByRedis: exclusion.byRedis };
}
