import type { Call, History } from '../history.js';
import { WAKE_UP_TIME, workerOf } from '../settings.js';
import type { Calm } from './calm.js';
import { describeCall, groupBy, time, type Violation } from './findings.js';
import { lossInside, rollbacksIn } from './losses.js';

/** For a `getCount` or an `await` that began once the latch was set. */
function flawOf(call: Call, set: Call, calls: Call[], calm: Calm): string | undefined {
  const count = set.count as number;
  const begun = calls.filter(({ action, from }) => action === 'intend' && from < call.until).length;
  const counted = calls
    .filter(
      ({ action, outcome, from }) =>
        action === 'count-down' && outcome === 'ok' && from > set.until,
    )
    .map(({ until }) => until)
    .sort((a, b) => a - b);
  const least = Math.max(count - begun, 0);
  const most = Math.max(count - counted.filter((at) => at < call.from).length, 0);
  const { result } = call;
  if (typeof result === 'number') {
    return result < least || result > most
      ? `gave ${result}, not from ${least} to ${most}`
      : undefined;
  }
  if (result && least > 0) return `passed after ${begun} of ${count} count-downs`;
  if (!result && most === 0) return 'did not pass, though it was open';
  const open = { from: Math.max(counted[count - 1] ?? Infinity, call.from), until: call.until };
  const overslept = open.until - open.from - calm.delayIn(open, [call.process]) > WAKE_UP_TIME;
  return overslept && calm.covers({ from: call.from, until: call.until }, [workerOf(call.process)])
    ? `went on waiting after it had opened at ${time(open.from)}`
    : undefined;
}

export function* checkLatch(history: History, calm: Calm): Generator<Violation> {
  // A latch does not wait for replicas, and one that Redis has lost is open.
  const rollbacks = rollbacksIn(history);
  const all = history.calls.filter(({ primitive, name }) => primitive === 'latch' && name);
  for (const [name, calls] of groupBy(all, (call) => call.name as string)) {
    const set = calls.find(({ action, result }) => action === 'set' && result === true);
    if (set === undefined) continue;
    for (const call of calls) {
      if (call.action === 'set' || call.result === undefined || call.from < set.until) continue;
      if (lossInside(rollbacks, { name: 'latch', requestedAt: set.from }, call.until)) continue;
      const flaw = flawOf(call, set, calls, calm);
      if (flaw) yield { check: 'latch', detail: `${describeCall(call)} on ${name} ${flaw}` };
    }
  }
}
