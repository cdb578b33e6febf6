import type { Call, Fault, History, Span } from '../history.js';
import { GENERATION, PERMITS } from '../settings.js';
import type { Calm } from './calm.js';
import { describeCall, groupBy, sharedTime, type Violation } from './findings.js';
import { type Loss, lossesIn, lossInside } from './losses.js';

// These faults must cost no permit: the client gives back whatever an unanswered request took.
const HARMLESS: readonly Fault['kind'][] = [
  'cut',
  'drop-reply',
  'flush-scripts',
  'clock-step',
  'lose-voter',
];
// Time for a release that is being resent, or for a grant that is being given back.
const SETTLING = 1_000;

/** From each grant until its release was called. A holder that was killed counts for its grant alone. */
function* excesses(calls: Call[], isExcused: (moment: number) => boolean): Generator<string> {
  const releases = new Map(calls.map(({ undoes, from }) => [undoes, from]));
  const grants = calls.filter(
    ({ action, outcome }) => ['acquire', 'recover'].includes(action) && outcome === 'ok',
  );
  for (const grant of grants) {
    const out = grants
      .filter(
        (other) =>
          other === grant ||
          (other.until <= grant.until && (releases.get(other.id) ?? 0) > grant.until),
      )
      .reduce((sum, { count = 1 }) => sum + count, 0);
    if (out > PERMITS && !isExcused(grant.until))
      yield `${describeCall(grant)} made ${out} permits out`;
  }
}

function mustBeFull(
  look: Call,
  calls: Call[],
  life: Span,
  { faults }: History,
  calm: Calm,
): boolean {
  const changes = calls.filter(({ action }) => action !== 'look');
  const quiet = { from: Math.max(...changes.map(({ until }) => until)), until: look.from };
  const processes = changes.map(({ process }) => process);
  return (
    changes.some(({ action, outcome }) => action === 'set' && outcome === 'ok') &&
    quiet.until - quiet.from - calm.delayIn(quiet, processes) > SETTLING &&
    faults.every((fault) => HARMLESS.includes(fault.kind) || sharedTime(fault, life) === 0)
  );
}

function* flawsOf(calls: Call[], history: History, losses: Loss[], calm: Calm): Generator<string> {
  const first = Math.min(...calls.map(({ from }) => from));
  // A kill can take the first calls out of the history.
  const from = Math.floor(first / GENERATION.semaphore) * GENERATION.semaphore;
  // A rollback can undo a take whose permit is then released, and that one stays for good.
  const isExcused = (moment: number): boolean =>
    lossInside(losses, { name: 'semaphore', requestedAt: from }, moment) !== undefined;
  yield* excesses(calls, isExcused);
  for (const look of calls) {
    if (look.action !== 'look' || typeof look.result !== 'number') continue;
    const isWrong =
      look.result > PERMITS
        ? !isExcused(look.until)
        : look.result < PERMITS &&
          mustBeFull(look, calls, { from, until: look.until }, history, calm);
    if (isWrong) yield `${describeCall(look)} found ${look.result} of ${PERMITS} permits free`;
  }
}

export function* checkSemaphore(history: History, calm: Calm): Generator<Violation> {
  // A counting semaphore's permits have no lease, so a step of the clock cannot take one.
  const losses = lossesIn(history).filter(({ cut }) => cut === undefined);
  const calls = history.calls.filter(({ primitive, name }) => primitive === 'semaphore' && name);
  for (const [name, ofOne] of groupBy(calls, (call) => call.name as string)) {
    for (const flaw of flawsOf(ofOne, history, losses, calm)) {
      yield { check: 'semaphore', detail: `${flaw} on ${name}` };
    }
  }
}
