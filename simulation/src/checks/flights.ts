// These checks go only by what callers do and see. They read no key, action or channel.
import { type Call, nameOf } from '../ledger/call.js';
import type { FlightRun } from '../ledger/flight.js';
import type { Resource } from '../ledger/resource.js';
import type { World } from '../world/world.js';
import { calmFor, type Check, fewRoundTrips, ms } from './check.js';

// A result stays for its waiters for `watchdogTimeout`, and for no less than this.
const SHORTEST_STAY = 5_000;
// Redis counts in whole milliseconds.
const ROUNDING = 1;

const flightOf = ({ resources }: Call): Resource => resources[0] as Resource;

const hasLostDataSince = (call: Call, time: number): boolean =>
  flightOf(call).deployment.lostDataAt >= time;

/** A result that a waiting call has a right to. */
interface Debt {
  readonly run: FlightRun;
  /** When it may have gone, since a waiter that is cut off for too long counts as a later caller. */
  readonly until: number;
  /** By when Redis had the result. It is `Infinity` for as long as that is not known. */
  landedBy: number;
}

/** Gives the first result that landed while a call was waiting, if one did and Redis lost nothing. */
function watchDebts(world: World): (call: Call) => Debt | undefined {
  const { events, ledger, loop, plan } = world;
  const stay = Math.max(plan.settings.watchdogTimeout, SHORTEST_STAY);
  // Only after a few round trips of calm is Redis sure to know that a call waits.
  const knownAt = new WeakMap<Call, number>();
  const debts = new WeakMap<Call, Debt[]>();
  events.on('timePassed', () => {
    for (const call of ledger.waiting()) {
      const since = Math.max(call.startedAt, calmFor(world, flightOf(call)));
      if (loop.now > since + fewRoundTrips(world)) knownAt.set(call, loop.now);
    }
  });
  const pending = new WeakMap<FlightRun, Debt[]>();
  events.on('flightReturned', (run) => {
    const waiters = [...ledger.waiting()].filter(
      (call) => knownAt.has(call) && flightOf(call) === flightOf(run.held.call),
    );
    const owe = (call: Call): Debt => {
      const debt = { run, until: (knownAt.get(call) as number) + stay, landedBy: Infinity };
      debts.set(call, [...(debts.get(call) ?? []), debt]);
      return debt;
    };
    pending.set(run, waiters.map(owe));
  });
  events.on('flightLanded', (run) => {
    for (const debt of pending.get(run) ?? []) debt.landedBy = loop.now;
  });
  return (call) =>
    hasLostDataSince(call, call.startedAt)
      ? undefined
      : debts.get(call)?.find(({ landedBy }) => landedBy < Infinity);
}

/** A caller that was waiting when a result landed does not run, nor does one within its `keep`. */
export const flightsShare: Check = (world, fail) => {
  const { events, loop } = world;
  if (!world.plan.hasFlights) return;
  const debtOf = watchDebts(world);
  // A waiter can start before the runner hears of its own landing, so each landing looks back.
  const starts: { call: Call; at: number }[] = [];
  const landed: FlightRun[] = [];
  const judge = ({ call, at }: (typeof starts)[number]): void => {
    const debt = debtOf(call);
    if (debt !== undefined && at < debt.until - ROUNDING)
      fail(`${nameOf(call)} has run, though it was waiting when ${debt.run.result} landed`);
    const kept = landed.find(
      ({ held, returnedAt, keep }) =>
        flightOf(held.call) === flightOf(call) &&
        call.startedAt > returnedAt &&
        at < returnedAt + keep - ROUNDING &&
        !hasLostDataSince(call, held.call.startedAt),
    );
    if (kept !== undefined) fail(`${nameOf(call)} has run while ${kept.result} was to be kept`);
  };
  events.on('granted', ({ call }) => {
    const start = { call, at: loop.now };
    starts.push(start);
    judge(start);
  });
  events.on('flightLanded', (run) => {
    landed.push(run);
    starts.filter(({ at }) => at >= run.returnedAt).forEach(judge);
  });
};

/** In a calm, those who were waiting get a result as soon as it has landed. */
export const flightsWake: Check = (world, fail) => {
  const { events, ledger, loop } = world;
  if (!world.plan.hasFlights) return;
  const debtOf = watchDebts(world);
  events.on('timePassed', () => {
    for (const call of ledger.waiting()) {
      const debt = debtOf(call);
      if (debt === undefined || loop.now >= debt.until) continue;
      const delay = loop.now - Math.max(debt.landedBy, calmFor(world, flightOf(call)));
      if (delay > fewRoundTrips(world))
        fail(`${nameOf(call)} is still waiting ${ms(delay)} after ${debt.run.result} landed`);
    }
  });
};

/**
 * A runner gets its own result. Anyone else gets that of a run that still had its hold, and that
 * landed after the call began or was being kept then.
 */
export const flightResults: Check = ({ events, loop }, fail) => {
  const runs = new Map<unknown, FlightRun>();
  const runners = new WeakSet<Call>();
  const landedBy = new WeakMap<FlightRun, number>();
  events.on('granted', ({ call }) => runners.add(call));
  events.on('flightReturned', (run) => runs.set(run.result, run));
  events.on('flightLanded', (run) => landedBy.set(run, loop.now));
  events.on('resultReceived', (call, result) => {
    const run = runs.get(result);
    const got = `${nameOf(call)} has got ${String(result)}`;
    if (run === undefined) return fail(`${got}, which no function returned`);
    if (runners.has(call) && run.held.call !== call) return fail(`${got}, and not its own result`);
    if (!run.wasValid) return fail(`${got}, whose runner had lost its hold`);
    const age = call.startedAt - (landedBy.get(run) ?? Infinity);
    // A failover can bring back a result that a later one had replaced.
    if (age > run.keep + ROUNDING && !hasLostDataSince(call, run.returnedAt))
      fail(`${got}, which landed ${ms(age)} before it was called, with a keep of ${run.keep}`);
  });
};
