import type { History } from '../history.js';
import { checkDeadlines, checkErrors, checkRecovery, checkReentry } from './calls.js';
import { Calm } from './calm.js';
import { findCycles } from './cycles.js';
import { checkDeadlocks } from './deadlocks.js';
import { checkEarlyStarts, checkWholeLeases } from './early-starts.js';
import { checkElections } from './elections.js';
import { checkExclusion } from './exclusion.js';
import { checkFencing, checkTokens } from './fencing.js';
import type { Violation } from './findings.js';
import { checkFlights } from './flights.js';
import { checkLatch } from './latch.js';
import { checkMaxHold, checkStalls } from './long-tasks.js';
import { checkNotice } from './losses.js';
import { checkAcknowledgements } from './replication.js';
import { countSeen } from './seen.js';
import { checkSemaphore } from './semaphore.js';
import { checkSizes } from './sizes.js';
import { checkTickets } from './tickets.js';
import { checkTokenLock } from './token-lock.js';
import { checkWatchdog, WatchdogDuty } from './watchdog.js';

export interface Verdict {
  readonly violations: Violation[];
  /** Overlaps that came of Redis losing a lock, and that the library handled as it should. */
  readonly overlapsByRedis: string[];
  readonly seen: ReturnType<typeof countSeen>;
}

/** Judges a run by its history alone. */
export function check(history: History): Verdict {
  const exclusion = checkExclusion(history);
  const calm = new Calm(history);
  const cycles = findCycles(history);
  const duty = new WatchdogDuty(history);
  const violations = [
    ...exclusion.violations,
    ...checkNotice(history),
    ...checkEarlyStarts(history),
    ...checkWholeLeases(history),
    ...checkAcknowledgements(history),
    ...checkFencing(history),
    ...checkTokens(history),
    ...checkWatchdog(history, duty),
    ...checkStalls(history, calm),
    ...checkReentry(history),
    ...checkMaxHold(history, calm),
    ...checkTickets(history, calm),
    ...checkDeadlocks(history, cycles, calm),
    ...checkTokenLock(history),
    ...checkSizes(history),
    ...checkSemaphore(history, calm),
    ...checkLatch(history, calm),
    ...checkElections(history, calm),
    ...checkFlights(history, calm),
    ...checkDeadlines(history),
    ...checkErrors(history),
    ...checkRecovery(history),
    ...history.leftovers.map((detail): Violation => ({ check: 'leftovers', detail })),
  ];
  // One late notice can be found through a restart and through each overlap that it led to.
  const distinct = new Map(violations.map((violation) => [violation.detail, violation]));
  return {
    violations: [...distinct.values()],
    overlapsByRedis: exclusion.byRedis,
    seen: countSeen(history, cycles, calm, duty),
  };
}
