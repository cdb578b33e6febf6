// What one turn costs Redis while many clients wait, which should not depend on how many they are.
import type { Primitive } from '../adapters/adapter.js';
import { cycling } from './cycling.js';
import { onlyLeasehold, type Scenario } from './scenario.js';

const CROWDS = [32, 200];

const SUBJECTS: readonly { id: string; what: string; primitive: Primitive; most: number }[] = [
  { id: 'lock', what: 'plain lock', primitive: 'lock', most: 20 },
  { id: 'fair', what: 'fair lock', primitive: 'fair', most: 30 },
  { id: 'write', what: 'write lock', primitive: 'read-write', most: 30 },
  { id: 'semaphore', what: 'semaphore of one permit', primitive: 'counting', most: 30 },
  { id: 'expirable', what: 'expirable semaphore of one permit', primitive: 'semaphore', most: 30 },
];

export const COMMANDS_A_TURN: readonly Scenario[] = SUBJECTS.flatMap(
  ({ id, what, primitive, most }) =>
    CROWDS.map((clients) => ({
      ...cycling(
        { clients, tasks: clients, work: 'millisecond', limit: 1, skipsArrival: true },
        {
          id: `commands-${id}-${clients}`,
          title: `Redis commands a turn: ${what}, ${clients} clients`,
          group: 'commands',
          optIn: true,
          primitive,
          admits: onlyLeasehold,
          // Its clients stay connected, and would add their heartbeats to the next count.
          reusesWorkers: false,
          rounds: 3,
          duration: 2_000,
          targets: [{ kind: 'must', metric: 'commandsPerGrant', bound: ['≤', most] }],
        },
      ),
      metrics: [
        { key: 'commandsPerGrant', label: 'commands a turn' },
        { key: 'scriptsPerGrant', label: 'scripts a turn' },
        { key: 'rate', label: 'turns/s', higherIsBetter: true },
      ],
    })),
);
