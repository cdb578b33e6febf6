import { Failure } from '../failure.js';
import { type Bench, count, onlyLeasehold, scaled, type Scenario } from './scenario.js';
import { blockedName, checkAllBlocked } from './waiters.js';

/** The milliseconds and bytes that a whole crowd cost. */
type Measure = (bench: Bench, size: number) => Promise<{ time: number; heap: number }>;

// The time that a call is allowed is a generous millisecond for each member of the crowd.
const measureHolds: Measure = async (bench, size) => {
  const [worker] = await bench.workers(1);
  const emptyHeap = await worker.call('heapUsed');
  const taking = await worker.callFor(size, 'takeHolds', bench.redis.newName(), size);
  const heap = (await worker.call('heapUsed')) - emptyHeap;
  return { time: taking + (await worker.callFor(size, 'releaseHolds')), heap };
};

const measureWaiters: Measure = async (bench, size) => {
  const { name, holder, waiter } = await blockedName(bench);
  const emptyHeap = await waiter.call('heapUsed');
  const queueing = await waiter.callFor(size, 'addWaiters', name, size);
  const heap = (await waiter.call('heapUsed')) - emptyHeap;
  await checkAllBlocked(waiter);
  const [serving] = await Promise.all([
    waiter.callFor(size, 'waitersServed'),
    holder.call('release'),
  ]);
  const { overlapped } = await waiter.call('waiterState');
  if (overlapped) throw new Failure('broken', 'two waiters were inside at once');
  return { time: queueing + serving, heap };
};

function growing(what: string, verbs: string, measure: Measure, scale: number): Scenario {
  const [few, many] = [scaled(10_000, scale), scaled(100_000, scale)];
  return {
    id: `growth-${what}`,
    title: `Growth from ${count(few)} to ${count(many)} ${what}, ${verbs}`,
    ignoresRtt: true,
    metrics: [
      { key: 'timeOfMany', label: `µs each of ${count(many)}` },
      { key: 'timeOfFew', label: `µs each of ${count(few)}` },
      { key: 'heapOfMany', label: `B each of ${count(many)}` },
      { key: 'heapOfFew', label: `B each of ${count(few)}` },
    ],
    rival: { metric: 'timeOfFew' },
    // Linear growth gives 1 and quadratic growth 10. The slack is for caches and the collector.
    targets: [
      { kind: 'must', metric: 'timeOfMany', against: { metric: 'timeOfFew' }, bound: ['≤', 2] },
      { kind: 'must', metric: 'heapOfMany', against: { metric: 'heapOfFew' }, bound: ['≤', 1.5] },
    ],
    rounds: 1,
    duration: 0,
    admits: onlyLeasehold,
    warmUp: (bench) => measure(bench, few),
    async round(bench) {
      const small = await measure(bench, few);
      const large = await measure(bench, many);
      return {
        timeOfMany: (large.time * 1_000) / many,
        timeOfFew: (small.time * 1_000) / few,
        heapOfMany: large.heap / many,
        heapOfFew: small.heap / few,
      };
    },
  };
}

export function growthScenarios(scale: number): Scenario[] {
  return [
    growing('holds', 'taken and released', measureHolds, scale),
    growing('waiters', 'queued and served', measureWaiters, scale),
  ];
}
