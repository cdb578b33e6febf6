import { PERMITS } from '../adapters/adapter.js';
import { againstMutex, againstSemaphore, cycling, EVEN_SHARES, speedTargets } from './cycling.js';
import type { Shape } from './run-cycles.js';
import type { Scenario } from './scenario.js';

const far = { site: 'far', rounds: 3, heats: 1 } as const;
// Long enough for every client to have several turns, or the fairness would be rounding.
const shared = { ...far, duration: 800 };
// In 800 ms each of 32 clients has five turns, and the first of those sets up its subscriptions.
const MANY_TURNS = 2_000;
const CLIENTS: Shape = { clients: 32, tasks: 32, work: 'millisecond' };

export const FAR_CYCLES: readonly Scenario[] = [
  cycling(
    { tasks: 64, work: 'turn' },
    {
      ...far,
      id: 'contended-far',
      suitsJvm: true,
      title: 'Far: 64 tasks in one process, one name',
      duration: 500,
      ...speedTargets(8),
    },
  ),
  cycling(
    { tasks: 64, work: 'query' },
    {
      ...far,
      id: 'query-far',
      suitsJvm: true,
      title: 'Far: 64 tasks, one name, a Redis query inside the lock',
      duration: 500,
      ...speedTargets(1.8),
    },
  ),
  cycling(
    { processes: 4, tasks: 16, work: 'millisecond' },
    {
      ...shared,
      id: 'processes-far',
      title: 'Far: 4 processes of 16 tasks, one name, 1 ms of work',
      ...speedTargets(2, EVEN_SHARES),
    },
  ),
  // The last to share these processes, since it leaves its clients connected in them.
  cycling(CLIENTS, {
    ...shared,
    id: 'clients-far',
    duration: MANY_TURNS,
    title: 'Far: 32 clients of one task, one name, 1 ms of work',
    ...speedTargets(1.1, EVEN_SHARES),
  }),
  cycling(CLIENTS, {
    ...shared,
    id: 'fair-clients-far',
    duration: MANY_TURNS,
    primitive: 'fair',
    title: 'Far: fair lock against a mutex, 32 clients of one task, 1 ms of work',
    admits: againstMutex,
    ...speedTargets(1.1, EVEN_SHARES),
  }),
  cycling(
    { processes: 2, tasks: 16, work: 'timer', limit: PERMITS },
    {
      ...shared,
      id: 'permits-far',
      primitive: 'semaphore',
      title: `Far: ${PERMITS} permits, 2 processes of 16 tasks, 2 ms of work`,
      admits: againstSemaphore,
      ...speedTargets(1.2, EVEN_SHARES),
    },
  ),
];
