import { setTimeout as sleep } from 'node:timers/promises';
import { RETRY_MS } from '../adapters/adapter.js';
import { now } from '../clock.js';
import { Failure } from '../failure.js';
import { median } from '../statistics.js';
import type { WorkerProcess } from '../worker-process.js';
import { warmUpCycles } from './run-cycles.js';
import type { Bench, Sample, Scenario } from './scenario.js';

const SETTLE = 5;
const ASLEEP_AFTER = 250;
// Its multiples spread evenly over 0 to 1, so few samples cover every phase of a poller's pause.
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;
const samplesTaken = new WeakMap<Bench, number>();

async function handOver(bench: Bench): Promise<number> {
  const [holder, waiter] = (await bench.workers(2)) as [WorkerProcess, WorkerProcess];
  const sample = samplesTaken.get(bench) ?? 0;
  samplesTaken.set(bench, sample + 1);
  const settle = SETTLE + 5 * bench.redis.roundTrip;
  const delay = settle + ((sample * GOLDEN_RATIO) % 1) * (RETRY_MS + bench.redis.roundTrip);

  const name = bench.redis.newName();
  await holder.call('ask', name);
  await holder.call('granted');
  await waiter.call('ask', name);
  const grant = waiter.callFor(delay, 'granted');
  const [releasedAt, grantedAt] = await Promise.all([
    holder.callFor(delay, 'releaseAfter', Math.round(delay)),
    bench.library.missesWakeUps
      ? Promise.race([grant, sleep(ASLEEP_AFTER + 2 * delay, undefined, { ref: false })])
      : grant,
  ]);
  if (grantedAt === undefined) {
    waiter.abandonCalls();
    bench.note('wake-ups missed, each counted as the time waited so far');
    return now() - releasedAt;
  }
  if (grantedAt < releasedAt) throw new Failure('broken', 'a waiter got in before the release');
  await waiter.call('release');
  return grantedAt - releasedAt;
}

async function round(bench: Bench, duration: number): Promise<Sample> {
  const times = [];
  const end = now() + duration;
  do times.push(await handOver(bench));
  while (now() < end);
  const latency = median(times);
  return { latency, roundTrips: latency / bench.redis.roundTrip };
}

export const HANDOVER: Scenario = {
  id: 'handover',
  title: 'Release in one process to grant in another',
  metrics: [
    { key: 'latency', label: 'median, ms' },
    { key: 'roundTrips', label: 'round trips' },
  ],
  targets: [
    { kind: 'must', metric: 'latency', against: 'best polling peer', bound: ['≤', 0.2] },
    { kind: 'must', metric: 'latency', against: { library: 'node-redisson' }, bound: ['≤', 1] },
    { kind: 'aim', metric: 'roundTrips', bound: ['≤', 2] },
  ],
  reusesWorkers: true,
  rounds: 5,
  heats: 3,
  duration: 100,
  roundTrips: 50,
  async warmUp(bench, duration) {
    // A round has too few hand-overs to get the code compiled.
    await warmUpCycles(bench, duration, { processes: 2, tasks: 1, work: 'turn' });
    await handOver(bench);
  },
  round,
};
