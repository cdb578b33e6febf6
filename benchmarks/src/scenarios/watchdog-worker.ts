// What the thread that renews through a blocked loop costs: by default, and with `maxStall: 0`.
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkerProcess } from '../worker-process.js';
import { type Bench, onlyThisBuild, type Scenario } from './scenario.js';

const MEGABYTE = 1e6;
const LEASE = 1_500;

/** Measures a new process, which has the machine to itself. */
async function inNewProcess<T>(
  bench: Bench,
  maxStall: number | undefined,
  measure: (worker: WorkerProcess) => Promise<T>,
): Promise<T> {
  const [worker] = await bench.workers(1, [{ maxStall }]);
  const result = await measure(worker);
  await bench.keepWorkers(0);
  return result;
}

export const FIRST_CALL: Scenario = {
  id: 'first-call',
  title: "A process's first lock, with the watchdog's worker and without",
  metrics: [
    { key: 'granted', label: 'ms to the grant' },
    { key: 'released', label: 'ms to the release' },
    { key: 'grantedWithout', label: 'ms to the grant, no worker' },
    { key: 'releasedWithout', label: 'ms to the release, no worker' },
  ],
  rival: { metric: 'grantedWithout' },
  targets: [
    { kind: 'figure', metric: 'granted', against: { metric: 'grantedWithout' } },
    { kind: 'figure', metric: 'released', against: { metric: 'releasedWithout' } },
  ],
  rounds: 15,
  duration: 0,
  admits: onlyThisBuild,
  async round(bench) {
    const cycle = (worker: WorkerProcess) => worker.call('timeCycle', bench.redis.newName());
    const usual = await inNewProcess(bench, undefined, cycle);
    const without = await inNewProcess(bench, 0, cycle);
    return { ...usual, grantedWithout: without.granted, releasedWithout: without.released };
  },
};

export const WORKER_MEMORY: Scenario = {
  id: 'worker-memory',
  title: "The resident memory that the watchdog's worker adds to a process",
  lease: LEASE,
  metrics: [
    { key: 'added', label: 'MB added' },
    { key: 'addedByStall', label: 'MB added after a blocked loop' },
    { key: 'without', label: 'MB with no worker' },
    { key: 'lost', label: 'lost' },
  ],
  rival: { metric: 'without' },
  targets: [
    { kind: 'must', metric: 'added', bound: ['≤', 20] },
    { kind: 'figure', metric: 'addedByStall' },
    { kind: 'must', metric: 'lost', bound: ['≤', 0] },
  ],
  rounds: 3,
  // The block outlasts the lease, so a hold that is kept shows that the worker has been at work.
  duration: LEASE + 500,
  admits: onlyThisBuild,
  async round(bench, duration) {
    const { redis } = bench;
    async function sizeHolding(worker: WorkerProcess, name: string): Promise<number> {
      await worker.call('takeHolds', name, 1);
      await sleep(duration / 2);
      return (await worker.call('residentSize')) / MEGABYTE;
    }
    const without = await inNewProcess(bench, 0, (worker) => sizeHolding(worker, redis.newName()));
    return inNewProcess(bench, undefined, async (worker) => {
      const name = redis.newName();
      const added = (await sizeHolding(worker, name)) - without;
      await worker.callFor(duration, 'block', duration);
      const addedByStall = (await worker.call('residentSize')) / MEGABYTE - without;
      return { added, addedByStall, without, lost: await redis.countMissing(name, 0, 1) };
    });
  },
};
