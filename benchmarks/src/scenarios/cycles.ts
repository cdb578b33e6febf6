import { setTimeout as sleep } from 'node:timers/promises';
import { PERMITS } from '../adapters/adapter.js';
import { now } from '../clock.js';
import { checkExclusion } from '../exclusion.js';
import { Failure } from '../failure.js';
import type { Library } from '../libraries.js';
import { jainFairness, quantile, sum } from '../statistics.js';
import type { WorkerProcess } from '../worker-process.js';
import type { Load } from '../worker/cycles.js';
import type { Bench, Metric, Scenario, Target } from './scenario.js';
import { warmUp } from './warm-up.js';

const START_DELAY = 3;
const ASLEEP_AFTER = 100;

interface Shape extends Load {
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

/** One round of tasks that lock and unlock in a loop. */
export async function runCycles(bench: Bench, duration: number, shape: Shape) {
  return runCyclesIn(await bench.workers(shape.processes ?? 1), bench, duration, shape);
}

async function runCyclesIn(workers: WorkerProcess[], bench: Bench, duration: number, shape: Shape) {
  const name = bench.redis.newName();
  await Promise.all(workers.map((worker) => worker.call('prepareCycles', name, shape)));
  const start = now() + START_DELAY;
  await Promise.all(workers.map((each) => each.callFor(duration, 'runCycles', start, duration)));
  await drain(bench, workers, shape);
  const tallies = await Promise.all(workers.map((worker) => worker.call('tally')));

  const stays = tallies.flatMap((tally) => tally.stays);
  checkExclusion(stays, shape.limit ?? 1);
  const cycles = tallies.flatMap((tally) => tally.cycles);
  const waits = tallies.flatMap((tally) => tally.waits);
  const end = start + duration;
  const working = sum(stays.map(({ from, to }) => Math.max(0, Math.min(to, end) - from)));
  return {
    rate: (sum(cycles) * 1_000) / duration,
    p99: quantile(waits, 0.99),
    longest: quantile(waits, 1),
    fairness: jainFairness(cycles),
    working: (working * 100) / (duration * (shape.limit ?? 1)),
  };
}

/** Warms up for a round's load, with its work cut short so that more cycles fit. */
export async function warmUpCycles(bench: Bench, duration: number, shape: Shape): Promise<void> {
  const uncontended: Shape = { tasks: 16, readers: shape.readers && 8 };
  const brisk: Shape = shape.work ? { ...shape, work: 'turn' } : shape;
  await warmUp(await bench.workers(shape.processes ?? 1), duration, {
    async quick(worker, time) {
      const { rate } = await runCyclesIn([worker], bench, time, uncontended);
      return (rate * time) / 1_000;
    },
    own: (time) => runCycles(bench, time, brisk),
  });
}

const RATE: Metric = { key: 'rate', label: 'cycles/s', higherIsBetter: true };
const WORKING: Metric = { key: 'working', label: '% in the work', higherIsBetter: true };
const CONTENTION: [Metric, ...Metric[]] = [
  RATE,
  { key: 'p99', label: 'p99 wait, ms' },
  { key: 'longest', label: 'longest wait, ms' },
  { key: 'fairness', label: 'Jain fairness', higherIsBetter: true },
];

function cycling(
  shape: Shape,
  rest: Pick<Scenario, 'id' | 'title' | 'rounds' | 'duration'> & Partial<Scenario>,
): Scenario {
  return {
    metrics: shape.work ? CONTENTION : [RATE],
    targets: [],
    reusesWorkers: true,
    heats: shape.work ? 2 : 3,
    // Long enough for each task to get a turn or two.
    roundTrips: shape.work ? 128 : 20,
    warmUp: (bench, duration) => warmUpCycles(bench, duration, shape),
    round: (bench, duration) => runCycles(bench, duration, shape),
    ...rest,
  };
}

function rateOf(kind: Target['kind'], times: number): Target {
  return { kind, metric: 'rate', against: 'best peer', bound: ['≥', times] };
}

function p99Of(share: number): Target {
  return { kind: 'must', metric: 'p99', against: 'best peer', bound: ['≤', share] };
}

export const LOCK_CYCLES: readonly Scenario[] = [
  cycling(
    { tasks: 1 },
    {
      id: 'solo',
      title: 'One task, no contention',
      rounds: 15,
      duration: 50,
      targets: [
        rateOf('must', 0.9),
        { kind: 'aim', metric: 'rate', against: { library: 'bare' }, bound: ['≥', 1] },
      ],
    },
  ),
  cycling(
    { tasks: 256 },
    {
      id: 'names',
      title: '256 tasks, a name each',
      rounds: 11,
      duration: 100,
      targets: [rateOf('must', 2), rateOf('aim', 4)],
    },
  ),
  cycling(
    { tasks: 64, work: 'turn' },
    {
      id: 'contended',
      title: '64 tasks in one process, one name',
      rounds: 7,
      duration: 200,
      targets: [rateOf('must', 1.5), p99Of(0.1), rateOf('aim', 2)],
    },
  ),
  cycling(
    { processes: 4, tasks: 16, work: 'millisecond' },
    {
      id: 'processes',
      title: '4 processes of 16 tasks, one name, 1 ms of work',
      rounds: 3,
      heats: 1,
      duration: 800,
      metrics: [...CONTENTION, WORKING],
      targets: [
        rateOf('must', 1),
        p99Of(0.2),
        { kind: 'must', metric: 'fairness', bound: ['≥', 0.9] },
        { kind: 'aim', metric: 'working', bound: ['≥', 90] },
      ],
    },
  ),
];

// No peer has a fair or a read-write lock, so one peer's mutex gives the scale.
const admits = ({ id }: Library): boolean => id === 'leasehold' || id === 'redis-semaphore';
const alone = { admits, rounds: 7, duration: 50 };
const together = { admits, rounds: 3, duration: 200 };

export const FAMILY_CYCLES: readonly Scenario[] = [
  cycling(
    { tasks: 1 },
    { ...alone, id: 'fair-solo', primitive: 'fair', title: 'Fair lock against a mutex: one task' },
  ),
  cycling(
    { processes: 2, tasks: 16, work: 'millisecond' },
    {
      ...together,
      id: 'fair-contended',
      primitive: 'fair',
      title: 'Fair lock against a mutex: 2 processes of 16 tasks, 1 ms of work',
    },
  ),
  cycling(
    { tasks: 1, readers: 1 },
    {
      ...alone,
      id: 'read-solo',
      primitive: 'read-write',
      title: 'Read lock against a mutex: one task',
    },
  ),
  cycling(
    { processes: 2, tasks: 16, readers: 15, work: 'timer' },
    {
      ...together,
      id: 'read-contended',
      primitive: 'read-write',
      title: 'Read-write lock against a mutex: 30 readers and 2 writers, 2 ms of work',
    },
  ),
  cycling(
    { tasks: 1 },
    {
      ...alone,
      id: 'semaphore-solo',
      primitive: 'semaphore',
      title: 'Expirable semaphore: one task',
      rounds: 15,
      targets: [rateOf('must', 1)],
    },
  ),
  cycling(
    { processes: 2, tasks: 16, work: 'timer', limit: PERMITS },
    {
      ...together,
      id: 'semaphore-contended',
      primitive: 'semaphore',
      title: `Expirable semaphore: ${PERMITS} permits, 2 processes of 16 tasks, 2 ms of work`,
      rounds: 5,
      metrics: [...CONTENTION, WORKING],
      targets: [rateOf('must', 1)],
    },
  ),
];
