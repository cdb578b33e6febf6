import type { History, HoldRecord, Stall } from '../history.js';
import { LONGEST_UNRECORDED_GAP } from '../settings.js';
import { describeHold, groupBy, processOf, time, timeWithin, type Violation } from './findings.js';
import { hadReplicaThroughout } from './replication.js';

// How old the last reply from Redis may be when a local successor starts without a request of its
// own.
const FRESH = 50;

function flawOf(hold: HoldRecord, before: HoldRecord | undefined): string | undefined {
  if (before === undefined) return 'followed no holder in its process';
  // For a direct grant, the last news from Redis is its message, which came before its hold began.
  const age = before.until - Math.max(hold.requestedAt, hold.toldAt ?? 0);
  if (age > FRESH) return `started on an answer that was ${Math.round(age)} ms old`;
  if (before.isFixed) return `took over the fixed lease of ${before.id}`;
  return undefined;
}

/** A hold may begin before its own request is answered only where nothing hangs on that answer. */
export function* checkEarlyStarts(history: History): Generator<Violation> {
  const { holds, settings } = history;
  for (const ofOne of groupBy(holds, (hold) => `${processOf(hold)} ${hold.name}`).values()) {
    for (const [index, hold] of ofOne.sort((a, b) => a.from - b.from).entries()) {
      if (hold.way !== 'granted' && hold.way !== 'relayed') continue;
      // In a relay, the replica has the lock in the name of an earlier holder.
      const awaitsReplica =
        settings.replicas === 'one' ||
        (settings.replicas === 'auto' &&
          hold.way === 'granted' &&
          hadReplicaThroughout(history, hold));
      const mustAsk = hold.token !== undefined || hold.isFixed || awaitsReplica;
      const flaw = mustAsk
        ? 'started without an answer, despite a token, a fixed lease or replicas'
        : hold.way === 'relayed' && flawOf(hold, ofOne[index - 1]);
      if (flaw)
        yield { check: 'earlyStarts', detail: `${hold.name}: ${describeHold(hold)} ${flaw}` };
    }
  }
}

/**
 * A process can be paused or starved just after the library has let its code go ahead, so that time
 * does not count. A block on purpose does, since the library could see it or renew through it.
 */
export function* checkWholeLeases({ answers, stalls, blocks }: History): Generator<Violation> {
  for (const start of answers) {
    if (start.kind !== 'short-start') continue;
    const { name, way, process, from, until, lease, term } = start;
    const timeIn = (spans: readonly Stall[]): number =>
      timeWithin(
        spans.filter((span) => span.process === process),
        start,
      );
    const age = until - from - Math.max(timeIn(stalls) - timeIn(blocks), 0);
    if (term >= lease && age <= lease / 2 + LONGEST_UNRECORDED_GAP) continue;
    const left = Math.round(from + term - until);
    const detail = `${name}: a hold of ${process}, ${way}, began at ${time(until)} with ${left} of its ${lease} ms`;
    yield { check: 'wholeLease', detail };
  }
}
