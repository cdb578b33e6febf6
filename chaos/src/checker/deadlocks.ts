import type { Alarm, History } from '../history.js';
import { RESPONSE_TIMEOUT, WATCHDOG_TIMEOUT, workerOf } from '../settings.js';
import type { Calm } from './calm.js';
import { type Cycle, processesIn } from './cycles.js';
import { describeCall, time, type Violation } from './findings.js';

// The promise is about three seconds.
const LONGEST_STAND = 4_000;
// A cycle can end while the answers that show it are on their way.
const CALM_STALENESS = 400;
// A dead or cut-off flow's lock stays in Redis for a lease, and each of three steps takes a request.
const STALENESS = WATCHDOG_TIMEOUT + 3 * RESPONSE_TIMEOUT;

/** Whether a cycle stood at `moment`, or so shortly before that nobody could know better. */
function stoodAt(cycle: Cycle, moment: number, calm: Calm): boolean {
  if (cycle.from > moment) return false;
  const processes = processesIn(cycle);
  const since = { from: Math.min(cycle.until, moment), until: moment };
  const allowed = calm.covers(since, processes.map(workerOf)) ? CALM_STALENESS : STALENESS;
  return moment - since.from - calm.delayIn(since, processes) <= allowed + calm.setBackIn(since);
}

function* checkVictims({ calls }: History, cycles: Cycle[], calm: Calm): Generator<string> {
  for (const victim of calls.filter(({ outcome }) => outcome === 'DEADLOCK')) {
    const own = cycles.filter(
      (cycle) =>
        cycle.edges.some(({ wait }) => wait === victim) && stoodAt(cycle, victim.until, calm),
    );
    const earlier = own.map(({ edges }) =>
      edges.find(
        ({ wait }) => wait !== victim && wait.outcome === 'DEADLOCK' && wait.until <= victim.until,
      ),
    );
    if (earlier.includes(undefined)) continue;
    const why = earlier[0] ? `${earlier[0].wait.id} had broken its cycle` : 'it was in no cycle';
    yield `${describeCall(victim)} was rejected at ${time(victim.until)}, though ${why}`;
  }
}

function describes({ process, cycle: steps }: Alarm, { edges }: Cycle): boolean {
  const first = edges.findIndex(({ hold }) => hold.name === steps[0]?.name);
  const inOrder = [...edges.slice(first), ...edges.slice(0, first)];
  return (
    inOrder[0]?.wait.process === process &&
    steps.length === edges.length &&
    inOrder.every(({ hold, wait }, at) => {
      const step = steps[at];
      return step?.name === hold.name && step.owner === hold.owner && step.waitsFor === wait.name;
    })
  );
}

function* checkAlarms({ alarms }: History, cycles: Cycle[], calm: Calm): Generator<string> {
  for (const alarm of alarms) {
    if (cycles.some((cycle) => describes(alarm, cycle) && stoodAt(cycle, alarm.at, calm))) continue;
    const steps = alarm.cycle.map(({ name, waitsFor }) => `${name} to ${waitsFor}`).join(', ');
    yield `worker ${alarm.process} told at ${time(alarm.at)} of a cycle that did not stand: ${steps}`;
  }
}

function* checkStands(cycles: Cycle[], calm: Calm): Generator<string> {
  for (const cycle of cycles) {
    const processes = processesIn(cycle);
    for (const part of calm.partsOf(cycle, processes.map(workerOf))) {
      if (part.until - part.from - calm.delayIn(part, processes) <= LONGEST_STAND) continue;
      const waits = cycle.edges.map(({ wait }) => wait.id).join(' and ');
      yield `the cycle of ${waits} stood undisturbed from ${time(part.from)} to ${time(part.until)}`;
    }
  }
}

export function checkDeadlocks(history: History, cycles: Cycle[], calm: Calm): Violation[] {
  return [
    ...checkVictims(history, cycles, calm),
    ...checkAlarms(history, cycles, calm),
    ...checkStands(cycles, calm),
  ].map((detail) => ({ check: 'deadlocks', detail }));
}
