import type { WorkerProcess } from '../worker-process.js';
import { type Bench, onlyLeasehold, type Sample, type Scenario } from './scenario.js';
import { checkAllBlocked } from './waiters.js';

/** A process for each state, since one that has used a lock can never go back. */
async function processes(bench: Bench) {
  const workers = await bench.workers(3);
  const [unused, idle, awaiting] = workers as [WorkerProcess, WorkerProcess, WorkerProcess];
  return { unused, idle, awaiting };
}

async function round(bench: Bench, duration: number): Promise<Sample> {
  const workers = await processes(bench);
  const sample: Record<string, number> = {};
  for (const [state, worker] of Object.entries(workers)) {
    sample[state] = await worker.callFor(duration, 'timeAwaits', duration);
  }
  await checkAllBlocked(workers.awaiting);
  return sample;
}

export const TRACKING: Scenario = {
  id: 'tracking',
  title: 'What thread tracking costs an unrelated await',
  ignoresRtt: true,
  metrics: [
    { key: 'awaiting', label: 'ns while a lock is awaited' },
    { key: 'idle', label: 'ns idle after use' },
    { key: 'unused', label: 'ns never used' },
  ],
  rival: { metric: 'unused' },
  targets: [
    { kind: 'figure', metric: 'idle', against: { metric: 'unused' } },
    { kind: 'figure', metric: 'awaiting', against: { metric: 'unused' } },
  ],
  rounds: 11,
  duration: 40,
  admits: onlyLeasehold,
  async warmUp(bench, duration) {
    const { idle, awaiting } = await processes(bench);
    await idle.call('ask', bench.redis.newName());
    await idle.call('release');
    const name = bench.redis.newName();
    await awaiting.call('block', name);
    await awaiting.call('addWaiters', name, 1);
    await round(bench, 2 * duration);
  },
  round,
};
