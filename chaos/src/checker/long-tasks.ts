import type { History, HoldRecord } from '../history.js';
import { WAKE_UP_TIME, workersOf } from '../settings.js';
import type { Calm } from './calm.js';
import { describeHold, processOf, time, type Violation } from './findings.js';

/** When a hold must be over, if its block went on until then. No fault puts that off. */
export function stallLimitOf({ block, maxStall, lease }: HoldRecord): number | undefined {
  if (!block || maxStall === undefined) return undefined;
  const limit = block.from + maxStall + lease;
  return block.until > limit ? limit : undefined;
}

/** Says how a lock that was due to be free at `from` kept a waiter out, if it did in a calm period. */
function keptOut(history: History, calm: Calm, hold: HoldRecord, from: number): string | undefined {
  const { calls, holds, settings } = history;
  const next = holds.reduce(
    (first, other) =>
      other.name === hold.name && other.from > hold.from ? Math.min(first, other.from) : first,
    Infinity,
  );
  // A holder that is merely hung frees the lock itself, so its own stalls delay that.
  const holder = hold.block ? [] : [processOf(hold)];
  const waiter = calls.find((call) => {
    if (call.primitive !== 'stall' || call.action !== 'acquire' || call.from > from) return false;
    const span = { from, until: Math.min(call.until, next) };
    if (span.until - from <= WAKE_UP_TIME) return false;
    const whole = { from: hold.requestedAt, until: span.until };
    return (
      span.until - from - calm.delayIn(whole, [call.process, ...holder]) > WAKE_UP_TIME &&
      calm.covers(whole, workersOf(settings, 'stall'))
    );
  });
  return waiter && `was due to be free at ${time(from)}, but ${waiter.id} went on waiting`;
}

export function* checkStalls(history: History, calm: Calm): Generator<Violation> {
  for (const hold of history.holds) {
    const fault = (what: string): Violation => ({
      check: 'stalls',
      detail: `${hold.name}: ${describeHold(hold)}, with a maxStall of ${hold.maxStall}, ${what}`,
    });
    const limit = stallLimitOf(hold);
    if (limit === undefined) continue;
    if (hold.until > limit) yield fault(`was still valid after ${time(limit)}`);
    const stuck = keptOut(history, calm, hold, limit);
    if (stuck) yield fault(stuck);
  }
}

export function* checkMaxHold(history: History, calm: Calm): Generator<Violation> {
  for (const hold of history.holds) {
    if (hold.maxHold === undefined) continue;
    const limit = hold.from + hold.maxHold;
    // A blocked loop cannot release, so there the last renewal has to run out.
    const stuck = keptOut(history, calm, hold, hold.block ? limit + hold.lease : limit);
    const what = hold.until > limit ? `was still valid after ${time(limit)}` : stuck;
    if (what === undefined) continue;
    const detail = `${hold.name}: ${describeHold(hold)}, with a maxHold of ${hold.maxHold}, ${what}`;
    yield { check: 'maxHold', detail };
  }
}
