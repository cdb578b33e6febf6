import type { WorkerProcess } from '../worker-process.js';
import { runCyclesIn, type Shape } from './run-cycles.js';
import type { Bench, Sample, Scenario } from './scenario.js';
import { warmUp } from './warm-up.js';

const CROWD: Shape = { tasks: 64, work: 'turn' };

/** One process on the primary that has a replica, and one on the server that has none. */
function processes(bench: Bench): Promise<WorkerProcess[]> {
  return bench.workers(2, [undefined, { redis: bench.redis.unreplicated }]);
}

async function round(bench: Bench, duration: number): Promise<Sample> {
  const workers = await processes(bench);
  const { rate, p99 } = await runCyclesIn(workers.slice(0, 1), bench, duration, CROWD);
  const without = await runCyclesIn(workers.slice(1), bench, duration, CROWD);
  return { rate, p99, rateWithout: without.rate, p99Without: without.p99 };
}

export const REPLICA_CYCLES: Scenario = {
  id: 'contended-replica',
  title: '64 tasks in one process, one name, with a replica and without',
  site: 'replica',
  metrics: [
    { key: 'rate', label: 'cycles/s', higherIsBetter: true },
    { key: 'p99', label: 'p99 wait, ms' },
    { key: 'rateWithout', label: 'cycles/s with no replica', higherIsBetter: true },
    { key: 'p99Without', label: 'p99 wait with no replica, ms' },
  ],
  rival: { metric: 'rateWithout' },
  targets: [
    { kind: 'must', metric: 'rate', against: { metric: 'rateWithout' }, bound: ['≥', 0.5] },
  ],
  rounds: 7,
  duration: 200,
  admits: ({ role }) => role === 'ours',
  async warmUp(bench, duration) {
    await warmUp(await processes(bench), duration, {
      async quick(worker, time) {
        const { rate } = await runCyclesIn([worker], bench, time, CROWD);
        return (rate * time) / 1_000;
      },
      own: (time) => round(bench, time),
    });
  },
  round,
};
