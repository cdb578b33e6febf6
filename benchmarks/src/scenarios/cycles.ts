import { PERMITS } from '../adapters/adapter.js';
import type { Library } from '../libraries.js';
import { againstMutex, cycling, RIVALS, speedTargets, WORKING } from './cycling.js';
import type { Reference, Scenario, Target } from './scenario.js';

function rateOf(kind: Target['kind'], times: number, against: Reference = 'best peer'): Target {
  return { kind, metric: 'rate', against, bound: ['≥', times] };
}

function p99Of(share: number, against: Reference = 'best peer'): Target {
  return { kind: 'must', metric: 'p99', against, bound: ['≤', share] };
}

export const LOCK_CYCLES: readonly Scenario[] = [
  cycling(
    { tasks: 1 },
    {
      id: 'solo',
      suitsJvm: true,
      title: 'One task, no contention',
      rounds: 15,
      duration: 50,
      ...speedTargets(
        0.8,
        { ...rateOf('must', 0.9, RIVALS), only: 'leasehold-withlock' },
        rateOf('aim', 1, { library: 'bare' }),
      ),
    },
  ),
  cycling(
    { tasks: 256 },
    {
      id: 'names',
      suitsJvm: true,
      title: '256 tasks, a name each',
      rounds: 11,
      duration: 100,
      ...speedTargets(2, rateOf('aim', 4, RIVALS)),
    },
  ),
  cycling(
    { tasks: 64, work: 'turn' },
    {
      id: 'contended',
      suitsJvm: true,
      title: '64 tasks in one process, one name',
      rounds: 7,
      duration: 200,
      ...speedTargets(5, p99Of(0.1, RIVALS)),
    },
  ),
  cycling(
    { processes: 4, tasks: 16, work: 'millisecond' },
    {
      id: 'processes',
      title: '4 processes of 16 tasks, one name, 1 ms of work',
      rounds: 3,
      heats: 1,
      duration: 800,
      moreMetrics: [WORKING],
      targets: [
        rateOf('must', 1),
        p99Of(0.2),
        { kind: 'must', metric: 'fairness', bound: ['≥', 0.9] },
        { kind: 'aim', metric: 'working', bound: ['≥', 90] },
      ],
    },
  ),
];

export const CLUSTER_CYCLES: Scenario = cycling(
  { tasks: 256 },
  {
    id: 'names-cluster',
    title: '256 tasks, a name each, on a cluster of three',
    site: 'cluster',
    // The cluster ends with the scenario, and has no delay before it.
    reusesWorkers: false,
    roundTrips: 0,
    admits: ({ clusters = false }) => clusters,
    rounds: 11,
    duration: 100,
    ...speedTargets(1),
  },
);

// No peer has a fair or a read-write lock, so one peer's mutex gives the scale.
const admits = ({ id }: Library): boolean => id === 'leasehold' || id === 'redis-semaphore';
const alone = { admits, rounds: 7, duration: 50 };
const together = { admits, rounds: 3, duration: 200 };

export const FAMILY_CYCLES: readonly Scenario[] = [
  cycling(
    { tasks: 1 },
    {
      ...alone,
      id: 'fair-solo',
      suitsJvm: true,
      primitive: 'fair',
      title: 'Fair lock against a mutex: one task',
    },
  ),
  cycling(
    { processes: 2, tasks: 16, work: 'millisecond' },
    {
      ...together,
      id: 'fair-contended',
      primitive: 'fair',
      title: 'Fair lock against a mutex: 2 processes of 16 tasks, 1 ms of work',
    },
  ),
  cycling(
    { tasks: 1, readers: 1 },
    {
      ...alone,
      id: 'read-solo',
      suitsJvm: true,
      primitive: 'read-write',
      title: 'Read lock against a mutex: one task',
      admits: againstMutex,
      rounds: 15,
      ...speedTargets(0.7),
    },
  ),
  cycling(
    { processes: 2, tasks: 16, readers: 15, work: 'timer' },
    {
      ...together,
      id: 'read-contended',
      primitive: 'read-write',
      title: 'Read-write lock against a mutex: 30 readers and 2 writers, 2 ms of work',
    },
  ),
  cycling(
    { tasks: 1 },
    {
      ...alone,
      id: 'semaphore-solo',
      primitive: 'semaphore',
      title: 'Expirable semaphore: one task',
      rounds: 15,
      targets: [rateOf('must', 1)],
    },
  ),
  cycling(
    { processes: 2, tasks: 16, work: 'timer', limit: PERMITS },
    {
      ...together,
      id: 'semaphore-contended',
      primitive: 'semaphore',
      title: `Expirable semaphore: ${PERMITS} permits, 2 processes of 16 tasks, 2 ms of work`,
      rounds: 5,
      moreMetrics: [WORKING],
      targets: [rateOf('must', 1)],
    },
  ),
];
