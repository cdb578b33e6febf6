import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_LEASE } from '../adapters/adapter.js';
import { now } from '../clock.js';
import { CHUNK } from '../worker/crowd.js';
import { runCycles } from './run-cycles.js';
import {
  type Bench,
  count,
  onlyLeasehold,
  type Sample,
  scaled,
  type Scenario,
} from './scenario.js';

const LOOK_EVERY = 500;

async function keepHolds(
  bench: Bench,
  size: number,
  lease: number,
  duration: number,
): Promise<Sample> {
  const { redis, library } = bench;
  const [worker] = await bench.workers(1);
  const name = redis.newName();
  const stem = (library.keyPrefix ?? '') + name;
  const renewalRound = lease / 3;
  let held = 0;
  // One loss settles the outcome, so the round ends there. The oldest holds are the first to go.
  const hasLost = async (): Promise<boolean> =>
    (await worker.call('losses')) > 0 ||
    (await redis.countMissing(stem, 0, Math.min(held, CHUNK))) > 0;

  const emptyHeap = await worker.call('heapUsed');
  do {
    const more = Math.min(CHUNK, size - held);
    await worker.call('takeHolds', name, more);
    held += more;
  } while (held < size && !(await hasLost()));

  await worker.call('watchLoop');
  const sinceStart = await redis.startCounting();
  const end = now() + duration;
  do await sleep(Math.max(0, Math.min(LOOK_EVERY, end - now())));
  while (now() < end && !(await hasLost()));
  const { scripts, elapsed } = await sinceStart();
  const loopDelay = await worker.call('loopDelayP99');

  let missing = 0;
  for (let from = 0; from < held; from += CHUNK) {
    missing += await redis.countMissing(stem, from, Math.min(held, from + CHUNK));
  }
  const lost = Math.max(missing, await worker.call('losses'));
  // Last, because a full collection stops the process for long enough to cost it holds.
  const heap = ((await worker.call('heapUsed')) - emptyHeap) / held;
  await bench.keepWorkers(0);
  await redis.deleteOwnKeys();
  // A shorter watch could miss every renewal.
  const requests = elapsed < renewalRound ? NaN : (scripts * renewalRound) / elapsed;
  return { requests, held, lost, seconds: elapsed / 1_000, heap, loopDelay };
}

function holding(id: string, size: number, lease: number, duration: number): Scenario {
  return {
    id,
    title: `${count(size)} watchdog holds, ${lease / 1_000} s lease`,
    lease,
    metrics: [
      { key: 'requests', label: 'requests a renewal round' },
      { key: 'held', label: 'taken', higherIsBetter: true },
      { key: 'lost', label: 'lost' },
      { key: 'seconds', label: 'watched, s', higherIsBetter: true },
      { key: 'heap', label: 'heap a hold, B' },
      { key: 'loopDelay', label: 'loop delay p99, ms' },
    ],
    targets: [],
    rounds: 1,
    duration,
    admits: ({ renews }) => renews === true,
    qualifies: ({ lost }) => lost === 0,
    // Like renewal, this is many requests at once on unrelated names.
    async trial(bench, roundDuration) {
      const trial = () => runCycles(bench, Math.min(roundDuration, 200), { tasks: 256 });
      await trial();
      return (await trial()).rate;
    },
    round: (bench, roundDuration) => keepHolds(bench, size, lease, roundDuration),
  };
}

export function holdsScenario(scale: number): Scenario {
  return {
    ...holding('holds', scaled(100_000, scale), 3_000, 15_000),
    admits: onlyLeasehold,
    trial: undefined,
    targets: [
      { kind: 'must', metric: 'lost', bound: ['≤', 0] },
      { kind: 'must', metric: 'requests', bound: ['≤', 1_000] },
      { kind: 'must', metric: 'heap', bound: ['<', 2_048] },
      { kind: 'must', metric: 'loopDelay', bound: ['<', 50] },
    ],
  };
}

/** Apart from `holds`, whose targets need no peer, because the peers take over a minute. */
export function peerHoldsScenario(scale: number): Scenario {
  return { ...holding('holds-peers', scaled(100_000, scale), 3_000, 15_000), optIn: true };
}

export function millionScenario(scale: number): Scenario {
  return {
    ...holding('million', scaled(1_000_000, scale), DEFAULT_LEASE, 40_000),
    optIn: true,
    targets: [{ kind: 'aim', metric: 'lost', bound: ['≤', 0] }],
  };
}
