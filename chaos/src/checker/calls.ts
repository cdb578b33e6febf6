import type { History } from '../history.js';
import { LONGEST_UNRECORDED_GAP, primitivesOf, RESPONSE_TIMEOUT, workersOf } from '../settings.js';
import { describeCall, groupBy, sharedTime, type Violation } from './findings.js';

// A call depends on two timers, the wait's and the request's. Each can be late without a record.
const RESOLUTION = 2 * LONGEST_UNRECORDED_GAP;

const EXPECTED_OUTCOMES = [
  'ok',
  'pending',
  'cancelled',
  'LOCK_TIMEOUT',
  'LOCK_LOST',
  // A `DEADLOCK` is no unexpected error here. The check of deadlocks looks for its cycle.
  'DEADLOCK',
  'REDIS_UNAVAILABLE',
  'REPLICATION_FAILED',
];

/** A call may be late only by as long as its own process was seen to stand still during it. */
export function* checkDeadlines({ calls, stalls }: History): Generator<Violation> {
  const stallsByProcess = groupBy(stalls, ({ process }) => process);
  for (const call of calls) {
    const late = call.until - call.from - call.wait - RESPONSE_TIMEOUT;
    if (late <= RESOLUTION) continue;
    const own = stallsByProcess.get(call.process) ?? [];
    const stalled = own.reduce((sum, stall) => sum + sharedTime(stall, call), 0);
    if (late - stalled <= RESOLUTION) continue;
    const detail =
      `${describeCall(call)} (${call.outcome}) ran ${Math.round(late)} ms past its deadline, ` +
      `with ${Math.round(stalled)} ms of stalls`;
    yield { check: 'deadlines', detail };
  }
}

export function* checkErrors({ calls, crashes }: History): Generator<Violation> {
  for (const detail of crashes) yield { check: 'errors', detail };
  for (const call of calls) {
    if (EXPECTED_OUTCOMES.includes(call.outcome)) continue;
    yield { check: 'errors', detail: `${describeCall(call)} failed with ${call.outcome}` };
  }
}

/** Without this, a rule that let nobody re-enter would pass the check of exclusion. */
export function* checkReentry({ calls }: History): Generator<Violation> {
  for (const call of calls) {
    if (call.action !== 're-enter' || !['LOCK_TIMEOUT', 'DEADLOCK'].includes(call.outcome))
      continue;
    yield { check: 'reentry', detail: `${describeCall(call)} waited for its own holder` };
  }
}

/** Without this, a lock that is never granted would pass every other check. */
export function* checkRecovery({ calls, settings }: History): Generator<Violation> {
  const recovered = calls.filter(({ action, outcome }) => action === 'recover' && outcome === 'ok');
  for (const primitive of primitivesOf(settings)) {
    const { size } = new Set(
      recovered.filter((call) => call.primitive === primitive).map(({ process }) => process),
    );
    const workers = workersOf(settings, primitive).length;
    if (size >= workers) continue;
    const detail = `${primitive}: only ${size} of ${workers} workers got it in the end`;
    yield { check: 'recovery', detail };
  }
}
