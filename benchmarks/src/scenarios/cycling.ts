import type { Library } from '../libraries.js';
import { runCycles, type Shape, warmUpCycles } from './run-cycles.js';
import type { Metric, Scenario, Target } from './scenario.js';

const RATE: Metric = { key: 'rate', label: 'cycles/s', higherIsBetter: true };
const WAITS: Metric[] = [
  { key: 'p50', label: 'p50 wait, ms', short: 'p50 # ms' },
  { key: 'p99', label: 'p99 wait, ms', short: 'p99 # ms' },
];
const LONGEST: Metric = { key: 'longest', label: 'longest wait, ms' };
const BY_TASK: Metric = { key: 'fairness', label: 'Jain, tasks', higherIsBetter: true };
const BY_CLIENT: Metric = {
  key: 'clientFairness',
  label: 'Jain, clients',
  short: 'Jain #',
  higherIsBetter: true,
};
const COSTS: Metric[] = [
  { key: 'commandsPerGrant', label: 'commands/grant', short: '# commands' },
  { key: 'scriptsPerGrant', label: 'scripts/grant', short: '# scripts' },
];
const PROXY: Metric[] = [
  { key: 'delay', label: 'delay, ms' },
  { key: 'proxyCpu', label: 'proxy CPU, %' },
];
export const WORKING: Metric = { key: 'working', label: '% in the work', higherIsBetter: true };

/** The columns that the summary repeats. */
export const HEADLINES = [...WAITS, BY_CLIENT, ...COSTS];

function metricsOf({ work, tasks, processes = 1, clients = 1 }: Shape): Scenario['metrics'] {
  return [
    RATE,
    ...WAITS,
    ...(work ? [LONGEST] : []),
    ...(work && tasks > clients ? [BY_TASK] : []),
    ...(processes * clients > 1 ? [BY_CLIENT] : []),
    ...COSTS,
  ];
}

type Details = Pick<Scenario, 'id' | 'title' | 'rounds' | 'duration'> &
  Partial<Omit<Scenario, 'metrics'>> & { readonly moreMetrics?: readonly Metric[] };

/** A scenario of tasks that lock and unlock in a loop. */
export function cycling(shape: Shape, { moreMetrics = [], ...rest }: Details): Scenario {
  return {
    metrics: [...metricsOf(shape), ...moreMetrics, ...(rest.site === 'far' ? PROXY : [])],
    targets: [],
    reusesWorkers: true,
    heats: shape.work ? 2 : 3,
    // Long enough for each task to get a turn or two.
    roundTrips: shape.work ? 128 : 20,
    warmUp: (bench, duration) => warmUpCycles(bench, duration, shape),
    async round(bench, duration) {
      const sample = await runCycles(bench, duration, shape);
      const { delay = NaN, proxyCpu = NaN } = sample;
      if (bench.redis.delay?.fellBehind({ delay, proxyCpu })) {
        bench.note('rounds in which the delay proxy fell behind');
      }
      return sample;
    },
    ...rest,
  };
}

/** The two peers that the speed targets are set against. */
export const RIVALS = { bestOf: ['redis-semaphore', 'sesamecare-redlock'] };

export const EVEN_SHARES: Target = { kind: 'must', metric: BY_CLIENT.key, bound: ['≥', 0.9] };

/** Asks for `times` the better rival's rate. The best of all is shown too, in case it is another. */
export function speedTargets(
  times: number,
  ...more: Target[]
): Pick<Scenario, 'group' | 'rival' | 'targets'> {
  return {
    group: 'speed',
    rival: RIVALS,
    targets: [
      { kind: 'must', metric: 'rate', against: RIVALS, bound: ['≥', times] },
      ...more,
      { kind: 'figure', metric: 'rate', against: 'best peer' },
    ],
  };
}

export const againstMutex = ({ id, isUsers = false }: Library): boolean =>
  id === 'leasehold' || RIVALS.bestOf.includes(id) || isUsers;

export const againstSemaphore = ({ id, isUsers = false }: Library): boolean =>
  id === 'leasehold' || id === 'redis-semaphore' || isUsers;
