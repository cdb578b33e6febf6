import type { History, HoldRecord } from '../history.js';
import { WAKE_UP_TIME, workersOf } from '../settings.js';
import type { Calm } from './calm.js';
import { describeCall, describeHold, time, type Violation } from './findings.js';
import { lossesIn, lossInside } from './losses.js';

function* wrongLeaders(history: History, terms: HoldRecord[]): Generator<string> {
  const losses = lossesIn(history);
  const byId = new Map(terms.map((term) => [term.id, term]));
  for (const answer of history.answers) {
    if (answer.kind !== 'leader') continue;
    const term = byId.get(answer.hold);
    if (!term || answer.said === term.owner || lossInside(losses, term, answer.until)) continue;
    yield `election: ${describeHold(term)} was told that the leader is ${answer.said}`;
  }
}

/** A candidate never gives up. */
function* withdrawals({ calls }: History): Generator<string> {
  for (const call of calls) {
    if (call.action !== 'campaign' || ['ok', 'pending', 'cancelled'].includes(call.outcome))
      continue;
    yield `${describeCall(call)} ended with ${call.outcome}`;
  }
}

function* vacancies(
  { calls, settings }: History,
  terms: HoldRecord[],
  calm: Calm,
): Generator<string> {
  const campaigns = calls.filter(({ action }) => action === 'campaign');
  const processes = [...new Set(campaigns.map(({ process }) => process))];
  const end = campaigns.reduce((last, { until }) => Math.max(last, until), 0);
  let since = terms[0]?.until ?? Infinity;
  for (const { from, until } of [...terms, { from: end, until: end }]) {
    const vacancy = { from: since, until: Math.min(from, end) };
    since = Math.max(since, until);
    for (const part of calm.partsOf(vacancy, workersOf(settings, 'election'))) {
      if (part.until - part.from - calm.delayIn(part, processes) <= WAKE_UP_TIME) continue;
      yield `election: nobody led from ${time(part.from)} to ${time(part.until)}`;
    }
  }
}

/** Exclusion, notice and fencing judge the terms themselves, as they do any fenced lock's holds. */
export function checkElections(history: History, calm: Calm): Violation[] {
  const terms = history.holds
    .filter(({ name }) => name === 'election')
    .sort((a, b) => a.from - b.from);
  return [
    ...wrongLeaders(history, terms),
    ...withdrawals(history),
    ...vacancies(history, terms, calm),
  ].map((detail) => ({ check: 'elections', detail }));
}
