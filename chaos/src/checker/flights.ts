import type { FlightAnswer, FlightResult, History } from '../history.js';
import { workerOf } from '../settings.js';
import type { Calm } from './calm.js';
import { time, type Violation } from './findings.js';

// Redis counts whole milliseconds, and a key that moves to another node gains its time in transit.
const ROUNDING = 5;
// Time for a caller's first request to reach Redis, with room for gaps too short to be recorded.
const JOINING = 250;

/** A call that ran its function to the end, and so shared the result by the time that it returned. */
type Landing = FlightAnswer & { readonly result: FlightResult };

function wrongResult(
  { ran, result, from, until }: FlightAnswer,
  landings: Map<string, Landing>,
  calm: Calm,
): string | undefined {
  if (result === undefined) return undefined;
  if (ran) return result.owner === ran.owner ? undefined : "ran, but got another's result";
  if (!result.wasValid) return 'got the result of a run that had lost its hold';
  const runner = landings.get(result.owner);
  if (!runner || from <= runner.until + result.keep + ROUNDING) return undefined;
  // In an outage the runner returns first and shares later.
  return calm.covers({ from: result.returnedAt, until }, [workerOf(runner.process)])
    ? `got a result of ${time(runner.until)} that was to be kept for ${result.keep} ms`
    : undefined;
}

function needlessRun(
  call: FlightAnswer,
  landings: Iterable<Landing>,
  calm: Calm,
): string | undefined {
  const { ran, from, process } = call;
  if (ran === undefined) return undefined;
  for (const { result, until, process: runner } of landings) {
    const { returnedAt, keep } = result;
    if (ran.startedAt <= returnedAt || from > until + keep) continue;
    const wasKept = ran.startedAt < returnedAt + keep - ROUNDING;
    const waited = returnedAt - from - calm.delayIn({ from, until: returnedAt }, [process]);
    const span = { from: Math.min(from, result.startedAt), until: ran.startedAt };
    if ((wasKept || waited > JOINING) && calm.covers(span, [process, runner].map(workerOf))) {
      return `ran at ${time(ran.startedAt)}, though the result of ${time(returnedAt)} was there for it`;
    }
  }
  return undefined;
}

/** Checks the results of single flights. The checks of exclusion and notice cover their holds. */
export function* checkFlights({ answers }: History, calm: Calm): Generator<Violation> {
  const calls = answers.filter((answer) => answer.kind === 'flight');
  const landings = new Map(
    calls
      .filter((call): call is Landing => call.ran !== undefined && call.result?.wasValid === true)
      .map((call) => [call.result.owner, call]),
  );
  for (const call of calls) {
    const flaw = wrongResult(call, landings, calm) ?? needlessRun(call, landings.values(), calm);
    if (flaw)
      yield {
        check: 'flights',
        detail: `flight: the call of ${call.process} at ${time(call.from)} ${flaw}`,
      };
  }
}
