import type { History, HoldRecord } from '../history.js';
import { describeHold, groupBy, processOf, type Violation } from './findings.js';

// How old Redis's last word may be when a local successor starts on it.
const FRESH = 50;

function flawOf(hold: HoldRecord, before: HoldRecord | undefined): string | undefined {
  if (before === undefined) return 'followed no holder in its process';
  // A direct grant's word is its message, which came before its hold began.
  const age = before.until - Math.max(hold.requestedAt, hold.toldAt ?? 0);
  if (age > FRESH) return `started on an answer that was ${Math.round(age)} ms old`;
  if (before.isFixed) return `took over the fixed lease of ${before.id}`;
  return undefined;
}

/** A hold may begin before its own request is answered only where nothing hangs on that answer. */
export function* checkEarlyStarts({ holds, settings }: History): Generator<Violation> {
  for (const ofOne of groupBy(holds, (hold) => `${processOf(hold)} ${hold.name}`).values()) {
    for (const [index, hold] of ofOne.sort((a, b) => a.from - b.from).entries()) {
      if (hold.way !== 'granted' && hold.way !== 'relayed') continue;
      const mustAsk = hold.token !== undefined || hold.isFixed || settings.acknowledged;
      const flaw = mustAsk
        ? 'started without an answer, despite a token, a fixed lease or replicas'
        : hold.way === 'relayed' && flawOf(hold, ofOne[index - 1]);
      if (flaw)
        yield { check: 'earlyStarts', detail: `${hold.name}: ${describeHold(hold)} ${flaw}` };
    }
  }
}
