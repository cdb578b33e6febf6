import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../failure.js';
import type { WorkerProcess } from '../worker-process.js';
import { type Bench, count, scaled, type Scenario } from './scenario.js';

const SETTLE = 200;
const QUIET = 10;

/** Takes a new name, with all of its `permits`, in one process, and gives another to wait in. */
export async function blockedName(bench: Bench, permits?: number) {
  const [holder, waiter] = (await bench.workers(2)) as [WorkerProcess, WorkerProcess];
  const name = bench.redis.newName();
  if (permits) await holder.call('prepare', name, permits);
  await holder.call('ask', name, permits);
  await holder.call('granted');
  return { name, holder, waiter };
}

export async function checkAllBlocked(waiter: WorkerProcess): Promise<void> {
  const { admitted } = await waiter.call('waiterState');
  if (admitted > 0) throw new Failure('broken', `${admitted} waiters got into a held lock`);
}

export function waitersScenario(scale: number): Scenario {
  const size = scaled(1_000, scale);
  return {
    id: 'waiters',
    title: `${count(size)} blocked waiters on one name`,
    metrics: [{ key: 'commands', label: 'Redis commands/s' }],
    rival: 'best polling peer',
    targets: [
      { kind: 'must', metric: 'commands', against: 'best polling peer', bound: ['<', 0.01] },
      { kind: 'aim', metric: 'commands', bound: ['≤', 0] },
    ],
    rounds: 3,
    heats: 1,
    duration: 200,
    roundTrips: 10,
    admits: ({ id }) => id !== 'leasehold-withlock',
    async round(bench, duration) {
      const { name, holder, waiter } = await blockedName(bench);
      await waiter.call('addWaiters', name, size);
      // Arriving is not waiting: let first attempts and subscriptions end, if they ever do.
      for (let look = 0; look < (bench.library.polls ? 2 : 10); look++) {
        const sinceLook = await bench.redis.startCounting();
        await sleep(SETTLE / 2 + 10 * bench.redis.roundTrip);
        if (look > 0 && (await sinceLook()).commands === 0) break;
      }
      const sinceStart = await bench.redis.startCounting();
      await sleep(duration);
      // A quiet library is watched for longer, or its heartbeat could fall outside the round.
      if ((await sinceStart()).commands < QUIET) await sleep(4 * duration);
      const { commands, elapsed } = await sinceStart();
      await checkAllBlocked(waiter);
      // Serving this many pollers takes far longer than starting another process.
      await bench.keepWorkers(1);
      await holder.call('release');
      return { commands: (commands * 1_000) / elapsed };
    },
  };
}
