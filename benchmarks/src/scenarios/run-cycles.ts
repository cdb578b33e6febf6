import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { checkExclusion } from '../exclusion.js';
import { Failure } from '../failure.js';
import { jainFairness, quantile, sum } from '../statistics.js';
import type { WorkerProcess } from '../worker-process.js';
import type { Load } from '../worker/cycles.js';
import type { Bench } from './scenario.js';
import { type Loads, warmUp } from './warm-up.js';

const START_DELAY = 3;
const ASLEEP_AFTER = 100;

export interface Shape extends Load {
  readonly processes?: number;
  /** Commands are counted over the second half of the round, when every client has arrived. */
  readonly skipsArrival?: boolean;
}

async function progressOf(workers: WorkerProcess[]) {
  const states = await Promise.all(workers.map((worker) => worker.call('progress')));
  return {
    grants: sum(states.map((state) => state.grants)),
    queries: sum(states.map((state) => state.queries)),
    unfinished: sum(states.map((state) => state.unfinished)),
  };
}

/** Starts counting. The function returned gives what Redis has run for each grant since. */
async function countCosts(bench: Bench, workers: WorkerProcess[]) {
  const [sinceStart, before] = await Promise.all([
    bench.redis.startCounting(),
    progressOf(workers),
  ]);
  return async () => {
    const [{ commands, scripts }, after] = await Promise.all([sinceStart(), progressOf(workers)]);
    const grants = after.grants - before.grants;
    const perGrant = (total: number): number => (grants > 0 ? total / grants : NaN);
    return {
      commandsPerGrant: perGrant(commands - (after.queries - before.queries)),
      scriptsPerGrant: perGrant(scripts),
    };
  };
}

/** Waits for the tasks that outlived the round, so that they take nothing from the next library. */
async function drain(bench: Bench, workers: WorkerProcess[], shape: Shape): Promise<void> {
  const mayBeAsleep = bench.library.missesWakeUps && shape.work;
  if (bench.library.polls && shape.work) {
    await Promise.all(workers.map((worker) => worker.call('hurryPollers')));
  }
  let lastGrants = 0;
  let lastProgress = now();
  for (;;) {
    const { grants, unfinished } = await progressOf(workers);
    if (unfinished === 0) return;
    if (grants > lastGrants) [lastGrants, lastProgress] = [grants, now()];
    const stalled = now() - lastProgress;
    if (mayBeAsleep && grants > 0 && stalled > ASLEEP_AFTER + 10 * bench.redis.roundTrip) {
      return bench.note('waiters left asleep on a free lock at the end of a round', unfinished);
    }
    if (stalled > bench.timeout) {
      throw new Failure('hung', `${unfinished} of its tasks got nowhere in ${bench.timeout} ms`);
    }
    await sleep(5);
  }
}

/**
 * One round of tasks that lock and unlock in a loop. If no cycle ends in it, it was too short to
 * give a rate, and any ratio to it would be undefined. It is then made longer.
 */
export async function runCycles(bench: Bench, duration: number, shape: Shape) {
  for (let time = duration; ; time *= 2) {
    const figures = await runCyclesIn(
      await bench.workers(shape.processes ?? 1),
      bench,
      time,
      shape,
    );
    if (figures.rate > 0 || time >= bench.timeout) return figures;
  }
}

export async function runCyclesIn(
  workers: WorkerProcess[],
  bench: Bench,
  duration: number,
  shape: Shape,
) {
  const name = bench.redis.newName();
  await Promise.all(workers.map((worker) => worker.call('prepareCycles', name, shape)));
  const proxySinceStart = await bench.redis.delay?.watch();
  const costsSinceStart = await countCosts(bench, workers);
  const start = now() + START_DELAY;
  const [costsSince] = await Promise.all([
    shape.skipsArrival
      ? sleep(duration / 2).then(() => countCosts(bench, workers))
      : costsSinceStart,
    ...workers.map((each) => each.callFor(duration, 'runCycles', start, duration)),
  ]);
  // Tasks with a name each are in mid-cycle at the deadline, so they are counted once they end.
  // Tasks that share one are counted at once, since their drain has another load.
  if (!shape.work) await drain(bench, workers, shape);
  const [costs, proxy] = await Promise.all([costsSince(), proxySinceStart?.()]);
  if (shape.work) await drain(bench, workers, shape);
  const tallies = await Promise.all(workers.map((worker) => worker.call('tally')));

  const stays = tallies.flatMap((tally) => tally.stays);
  checkExclusion(stays, shape.limit ?? 1);
  const cycles = tallies.flatMap((tally) => tally.cycles);
  const waits = tallies.flatMap((tally) => tally.waits);
  const end = start + duration;
  const working = sum(stays.map(({ from, to }) => Math.max(0, Math.min(to, end) - from)));
  return {
    rate: (sum(cycles) * 1_000) / duration,
    p50: quantile(waits, 0.5),
    p99: quantile(waits, 0.99),
    longest: quantile(waits, 1),
    fairness: jainFairness(cycles),
    clientFairness: jainFairness(tallies.flatMap((tally) => tally.grantsByClient)),
    ...costs,
    ...proxy,
    working: (working * 100) / (duration * (shape.limit ?? 1)),
  };
}

/** Warms up for a round's load, with its work cut short so that more cycles fit. */
export async function warmUpCycles(bench: Bench, duration: number, shape: Shape): Promise<void> {
  // Through a delay, it takes more tasks to make as many cycles.
  const uncontended: Shape = { tasks: bench.redis.delay ? 64 : 16, readers: shape.readers && 8 };
  const brisk: Shape = shape.work ? { ...shape, work: 'turn' } : shape;
  const loads: Loads = {
    async quick(worker, time) {
      const { rate } = await runCyclesIn([worker], bench, time, uncontended);
      return (rate * time) / 1_000;
    },
    own: (time) => runCycles(bench, time, brisk),
  };
  await warmUp(await bench.workers(shape.processes ?? 1), duration, loads, bench.library.isJava);
}
