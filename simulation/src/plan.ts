import type { ClientOptions } from '@leasehold/core';
import { type FaultName, FAULTS } from './faults/index.js';
import type { Random } from './random.js';
import { type WorkloadName, WORKLOADS } from './workloads/index.js';
import type { Conditions } from './world/conditions.js';
import { HABITS } from './world/habits.js';

/** What to choose workloads and faults from, if not from all. */
export interface Focus {
  readonly workload?: readonly WorkloadName[];
  readonly fault?: readonly FaultName[];
}

/** What one seed runs. Each has only a few features, so that none drowns out the rest. */
export interface Plan extends Conditions {
  readonly workloads: readonly WorkloadName[];
  readonly faults: readonly FaultName[];
}

// A client may need a subscriber's heartbeat and the longest back-off to notice that a fault is
// over.
const NOTICE = 1_000 + 500;

const keysOf = <Key extends string>(record: Record<Key, unknown>): Key[] =>
  Object.keys(record) as Key[];

export function makePlan(random: Random, focus: Focus): Plan {
  const workloads = random.sample(focus.workload ?? keysOf(WORKLOADS), random.pick([1, 1, 2]));
  const responseTimeout = random.pick([300, 600, 1_500]);
  const recovery = 2 * responseTimeout + NOTICE;
  let time = 0;
  const nextRush = (): number => {
    const rush = time;
    time += Math.ceil(
      random.chance(0.4) ? recovery + random.duration(100, 4_000) : random.duration(30, 2_000),
    );
    return rush;
  };
  const count = random.pick([0, 1, 1, 2, 2, 3, 4, 6]);
  const faults = random.sample(focus.fault ?? keysOf(FAULTS), count);
  const watchdogTimeout = random.pick([600, 2_000, 10_000, 30_000]);
  // Most clients leave these alone, since it is the defaults that must be safe.
  const rarely = <T>(...choices: T[]): T | undefined =>
    random.chance(0.25) ? random.pick(choices) : undefined;
  const counted = { count: 1, timeout: responseTimeout / 2 };
  const replicas = rarely<ClientOptions['replicas']>(counted, counted, false);
  const isCounted = replicas === counted;
  return {
    workloads,
    faults,
    habits: HABITS.filter(() => random.chance(0.45)),
    settings: {
      responseTimeout,
      watchdogTimeout,
      reentry: rarely('explicit' as const),
      replicas,
      maxStall: random.chance(0.1) ? random.pick([0, watchdogTimeout]) : undefined,
      ...workloads.reduce((all, name) => ({ ...all, ...WORKLOADS[name].settings }), {}),
    },
    driver: {
      topology: random.chance(0.15) ? 'address' : 'sentinel',
      resends: random.chance(0.5),
      isNamed: random.chance(0.8),
    },
    deployments: Math.max(...workloads.map((name) => WORKLOADS[name].deployments ?? 1)),
    processes: random.between(2, 4),
    tasks: random.pick([1, 2, 3, 6]),
    rushes: Array.from({ length: random.between(2, 5) }, nextRush),
    turns: random.pick([1, 1, 2, 2, 4, 10]),
    latency: random.pick([0.2, 1, 5]),
    replicaLag: random.pick([0.2, 3]),
    recovery,
    isUndisturbed: faults.every((fault) => fault === 'script-flush'),
    crashesWorkers: faults.includes('worker-crash'),
    hasFlights: workloads.includes('flight') || workloads.includes('hot-flight'),
    holdersStall: workloads.includes('stalling'),
    countsReplicas: isCounted,
    startsWithReplica:
      isCounted || random.chance(faults.some((name) => FAULTS[name].needsReplica) ? 0.9 : 0.5),
    server: {
      offersTracking: random.chance(0.7),
      refuses: !isCounted && random.chance(0.1) ? random.pick(['wait', 'info']) : 'nothing',
      waitsFor: random.pick(['own writes', 'own writes', 'all writes']),
    },
  };
}
