import {
  type Cost,
  type Measure,
  measureHolds,
  measurePermitWaiters,
  measureReaders,
  measureWaiters,
} from './costs.js';
import {
  count,
  type Metric,
  onlyLeasehold,
  scaled,
  type Scenario,
  type Target,
} from './scenario.js';

/** One of a crowd's costs, as it is shown at both sizes. */
interface Column {
  readonly cost: keyof Cost;
  readonly label: string;
  readonly show: (total: number, size: number) => number;
  /** The most that the larger crowd's figure may be, as a multiple of the smaller's. */
  readonly most?: number;
}

const each = (total: number, size: number): number => total / size;
const microsEach = (total: number, size: number): number => (total * 1_000) / size;
const whole = (total: number): number => total;

// Linear growth gives 1 and quadratic growth 10. The slack is for caches and the collector.
const TIME: Column = { cost: 'time', label: 'µs each of', show: microsEach, most: 2 };
const HEAP: Column = { cost: 'heap', label: 'B each of', show: each, most: 1.5 };
const COMMANDS: Column = { cost: 'commands', label: 'commands each of', show: each, most: 1.5 };
const REDIS: Column = { cost: 'redisTime', label: 'Redis µs each of', show: microsEach, most: 2 };
// Idling should cost by the client and the name, so it is the whole that must not grow.
const IDLE: Column = { cost: 'idle', label: 'idle commands/s of', show: whole, most: 2 };
const SLOWEST: Column = { cost: 'slowestScript', label: 'slowest script, ms, of', show: whole };

type Sizes = readonly [few: number, many: number];
type Details = Pick<Scenario, 'id'> & Partial<Scenario>;

function growing(
  [few, many]: Sizes,
  what: string,
  measure: Measure,
  columns: readonly [Column, ...Column[]],
  details: Details,
): Scenario {
  const metrics = columns.flatMap(({ cost, label }) => [
    { key: `${cost}OfMany`, label: `${label} ${count(many)}` },
    { key: `${cost}OfFew`, label: `${label} ${count(few)}` },
  ]);
  const targets = columns.map(({ cost, most }): Target => {
    const ratio = { metric: `${cost}OfMany`, against: { metric: `${cost}OfFew` } };
    return most ? { kind: 'must', ...ratio, bound: ['≤', most] } : { kind: 'figure', ...ratio };
  });
  return {
    title: `Growth from ${count(few)} to ${count(many)} ${what}`,
    ignoresRtt: true,
    metrics: metrics as [Metric, ...Metric[]],
    rival: { metric: `${columns[0].cost}OfFew` },
    targets,
    rounds: 1,
    duration: 0,
    admits: onlyLeasehold,
    warmUp: (bench) => measure(bench, few, 0),
    async round(bench, duration) {
      const idleFor = columns.includes(IDLE) ? duration : 0;
      const small = await measure(bench, few, idleFor);
      const large = await measure(bench, many, idleFor);
      return Object.fromEntries(
        columns.flatMap(({ cost, show }) => [
          [`${cost}OfMany`, show(large[cost] ?? NaN, many)],
          [`${cost}OfFew`, show(small[cost] ?? NaN, few)],
        ]),
      );
    },
    ...details,
  };
}

/** Node's own work, for the largest crowds. */
export function growthScenarios(scale: number): Scenario[] {
  const sizes: Sizes = [scaled(10_000, scale), scaled(100_000, scale)];
  const own = [TIME, HEAP] as const;
  return [
    growing(sizes, 'holds, taken and released', measureHolds, own, { id: 'growth-holds' }),
    growing(sizes, 'waiters, queued and served', measureWaiters, own, { id: 'growth-waiters' }),
  ];
}

/** The load on Redis, for each kind of crowd. */
export function loadScenarios(scale: number): Scenario[] {
  const sizes: Sizes = [scaled(1_000, scale), scaled(10_000, scale)];
  const load = (what: string, measure: Measure, details: Details, ...more: Column[]): Scenario =>
    growing(sizes, what, measure, [COMMANDS, REDIS, HEAP, ...more], {
      optIn: true,
      group: 'load',
      ...details,
    });
  return [
    load('waiters on a lock', measureWaiters, { id: 'load-waiters' }),
    load(
      'waiters on a fair lock',
      measureWaiters,
      // Long enough for a waiter to have to keep its place several times.
      { id: 'load-fair', primitive: 'fair', duration: 5_000 },
      IDLE,
    ),
    load('waiters for unlike numbers of permits', measurePermitWaiters, {
      id: 'load-permits',
      primitive: 'counting',
    }),
    load(
      'readers on one name',
      measureReaders,
      { id: 'load-readers', primitive: 'read-write', site: 'slow log' },
      SLOWEST,
    ),
    load('names, taken and released', measureHolds, { id: 'load-names' }),
  ];
}
