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
  /** How many may hold the name at once. */
  readonly limit?: number;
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
    const states = await Promise.all(workers.map((worker) => worker.call('progress')));
    const unfinished = sum(states.map((state) => state.unfinished));
    const grants = sum(states.map((state) => state.grants));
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
  const sinceStart = await bench.redis.startCounting();
  const start = now() + START_DELAY;
  await Promise.all(workers.map((each) => each.callFor(duration, 'runCycles', start, duration)));
  // Tasks with a name each are in mid-cycle at the deadline, so they are counted once they end.
  // Tasks that share one are counted at once, since their drain has another load.
  if (!shape.work) await drain(bench, workers, shape);
  const [counts, proxy, atEnd] = await Promise.all([
    sinceStart(),
    proxySinceStart?.(),
    Promise.all(workers.map((worker) => worker.call('progress'))),
  ]);
  if (shape.work) await drain(bench, workers, shape);
  const tallies = await Promise.all(workers.map((worker) => worker.call('tally')));

  const stays = tallies.flatMap((tally) => tally.stays);
  checkExclusion(stays, shape.limit ?? 1);
  const cycles = tallies.flatMap((tally) => tally.cycles);
  const waits = tallies.flatMap((tally) => tally.waits);
  const end = start + duration;
  const working = sum(stays.map(({ from, to }) => Math.max(0, Math.min(to, end) - from)));
  const grants = sum(atEnd.map((state) => state.grants));
  const queries = sum(atEnd.map((state) => state.queries));
  const perGrant = (total: number): number => (grants > 0 ? total / grants : NaN);
  return {
    rate: (sum(cycles) * 1_000) / duration,
    p50: quantile(waits, 0.5),
    p99: quantile(waits, 0.99),
    longest: quantile(waits, 1),
    fairness: jainFairness(cycles),
    clientFairness: jainFairness(tallies.flatMap((tally) => tally.grantsByClient)),
    commandsPerGrant: perGrant(counts.commands - queries),
    scriptsPerGrant: perGrant(counts.scripts),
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
