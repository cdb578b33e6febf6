import { dirname, join } from 'node:path';
import type { ExplicitForm } from '../adapters/adapter.js';
import type { WorkerProcess } from '../worker-process.js';
import { type Bench, type Metric, onlyLeasehold, type Sample, type Scenario } from './scenario.js';
import { checkAllBlocked } from './waiters.js';

const METRICS = [
  { key: 'awaiting', label: 'ns while a lock is awaited' },
  { key: 'holding', label: 'ns lock() held' },
  { key: 'idle', label: 'ns after unlock()' },
  { key: 'withLockBusy', label: 'ns in withLock' },
  { key: 'withLockIdle', label: 'ns after withLock' },
  { key: 'explicitBusy', label: 'ns explicit, in withLock' },
  { key: 'explicitIdle', label: 'ns explicit, after withLock' },
  { key: 'explicitBareHolding', label: 'ns explicit, lock() held' },
  { key: 'explicitBareIdle', label: 'ns explicit, after unlock()' },
  { key: 'unused', label: 'ns never used' },
] as const satisfies readonly Metric[];

type Processes = Record<(typeof METRICS)[number]['key'], WorkerProcess>;

/** A process for each state, since one that has used a lock may never go back. */
async function processes(bench: Bench): Promise<Processes> {
  const adapter = join(dirname(bench.library.adapter), 'leasehold-withlock.js');
  const variants = METRICS.map(({ key }) => (key.startsWith('withLock') ? { adapter } : undefined));
  const workers = await bench.workers(METRICS.length, variants);
  return Object.fromEntries(METRICS.map(({ key }, index) => [key, workers[index]])) as Processes;
}

async function enterStates(bench: Bench): Promise<void> {
  const workers = await processes(bench);
  async function hold(worker: WorkerProcess, explicit?: ExplicitForm): Promise<string> {
    const name = bench.redis.newName();
    if (explicit) await worker.call('useExplicit', explicit);
    await worker.call('ask', name);
    await worker.call('granted');
    return name;
  }
  async function use(worker: WorkerProcess, explicit?: ExplicitForm): Promise<void> {
    await hold(worker, explicit);
    await worker.call('release');
  }

  // Another process holds it, since a live hold has a cost of its own.
  await workers.awaiting.call('addWaiters', await hold(workers.holding), 1);
  await use(workers.idle);
  await hold(workers.withLockBusy);
  await use(workers.withLockIdle);
  await workers.explicitBusy.call('addWaiters', await hold(workers.explicitBusy, 'withLock'), 1);
  await use(workers.explicitIdle, 'withLock');
  await hold(workers.explicitBareHolding, 'bare');
  await use(workers.explicitBareIdle, 'bare');
}

async function round(bench: Bench, duration: number): Promise<Sample> {
  const workers = await processes(bench);
  const sample: Record<string, number> = {};
  for (const [state, worker] of Object.entries(workers)) {
    sample[state] = await worker.callFor(duration, 'timeAwaits', duration);
  }
  await checkAllBlocked(workers.awaiting);
  await checkAllBlocked(workers.explicitBusy);
  return sample;
}

export const TRACKING: Scenario = {
  id: 'tracking',
  title: 'What thread tracking costs an unrelated await',
  ignoresRtt: true,
  metrics: METRICS,
  rival: { metric: 'unused' },
  targets: METRICS.filter(({ key }) => key !== 'unused').map(({ key }) => ({
    kind: 'figure',
    metric: key,
    against: { metric: 'unused' },
  })),
  rounds: 11,
  duration: 40,
  admits: onlyLeasehold,
  async warmUp(bench, duration) {
    await enterStates(bench);
    await round(bench, 2 * duration);
  },
  round,
};
