// What a crowd of one size costs, for each kind of crowd whose growth is measured.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.js';
import { Failure } from '../failure.js';
import type { WorkerProcess } from '../worker-process.js';
import type { Bench } from './scenario.js';
import { blockedName, checkAllBlocked } from './waiters.js';

const LOOK = 100;
const LONGEST_ARRIVAL = 2_000;

/** Of the whole crowd. Times are milliseconds. */
export interface Cost {
  readonly time: number;
  readonly heap: number;
  readonly commands: number;
  readonly redisTime: number;
  /** Commands a second while the crowd only waits. */
  readonly idle?: number;
  readonly slowestScript?: number;
}

/** `idleFor` is how long a crowd that waits is watched. */
export type Measure = (bench: Bench, size: number, idleFor: number) => Promise<Cost>;

/** Waits until first attempts and subscriptions have ended, if they ever do. */
async function arrival(bench: Bench, waiter: WorkerProcess): Promise<void> {
  for (const end = now() + LONGEST_ARRIVAL; now() < end;) {
    const sinceLook = await bench.redis.startCounting();
    await sleep(LOOK);
    await checkAllBlocked(waiter);
    if ((await sinceLook()).commands === 0) return;
  }
}

// The time that a call is allowed is a generous millisecond for each member of the crowd.
export const measureHolds: Measure = async (bench, size) => {
  const [worker] = await bench.workers(1);
  const emptyHeap = await worker.call('heapUsed');
  const sinceStart = await bench.redis.startCounting();
  const taking = await worker.callFor(size, 'takeHolds', bench.redis.newName(), size);
  const heap = (await worker.call('heapUsed')) - emptyHeap;
  const releasing = await worker.callFor(size, 'releaseHolds');
  const { commands, cpu } = await sinceStart();
  return { time: taking + releasing, heap, commands, redisTime: cpu };
};

async function measureQueue(bench: Bench, size: number, idleFor: number, permits?: number) {
  const { name, holder, waiter } = await blockedName(bench, permits);
  const emptyHeap = await waiter.call('heapUsed');
  const sinceStart = await bench.redis.startCounting();
  const queueing = await waiter.callFor(size, 'addWaiters', name, size, permits);
  await arrival(bench, waiter);
  const arriving = await sinceStart();

  const sinceArrival = await bench.redis.startCounting();
  await sleep(idleFor);
  const idling = await sinceArrival();
  const heap = (await waiter.call('heapUsed')) - emptyHeap;
  await checkAllBlocked(waiter);

  const sinceRelease = await bench.redis.startCounting();
  const [serving] = await Promise.all([
    waiter.callFor(size, 'waitersServed'),
    holder.callFor(size, 'release'),
  ]);
  const leaving = await sinceRelease();
  const { overlapped } = await waiter.call('waiterState');
  if (overlapped) throw new Failure('broken', 'more waiters were inside at once than fit');
  return {
    time: queueing + serving,
    heap,
    commands: arriving.commands + leaving.commands,
    redisTime: arriving.cpu + leaving.cpu,
    idle: (idling.commands * 1_000) / idling.elapsed,
  };
}

export const measureWaiters: Measure = (bench, size, idleFor) => measureQueue(bench, size, idleFor);

/** As many permits as waiters, so that each can want another number of them. */
export const measurePermitWaiters: Measure = (bench, size, idleFor) =>
  measureQueue(bench, size, idleFor, size);

export const measureReaders: Measure = async (bench, size) => {
  const [reader, writer] = (await bench.workers(2)) as [WorkerProcess, WorkerProcess];
  const name = bench.redis.newName();
  const emptyHeap = await reader.call('heapUsed');
  const slowestSinceStart = await bench.redis.watchScripts();
  const sinceStart = await bench.redis.startCounting();
  const entering = await reader.callFor(size, 'addReaders', name, size);
  const heap = (await reader.call('heapUsed')) - emptyHeap;
  // The writer shows that the readers do hold the name.
  await writer.call('addWaiters', name, 1);
  await arrival(bench, writer);
  const leaving = await reader.callFor(size, 'releaseReaders');
  await writer.call('waitersServed');
  const { commands, cpu } = await sinceStart();
  const slowestScript = await slowestSinceStart();
  return { time: entering + leaving, heap, commands, redisTime: cpu, slowestScript };
};
