import type { ClientOptions } from '@leasehold/core';
import type { ServerTraits } from '../redis/server.js';
import type { Habit } from './habits.js';

/** The part of a seed's plan that the world needs: all but the names of its workloads and faults. */
export interface Conditions {
  readonly habits: readonly Habit[];
  readonly settings: ClientOptions & { responseTimeout: number; watchdogTimeout: number };
  readonly driver: { topology: 'sentinel' | 'address'; resends: boolean; isNamed: boolean };
  readonly deployments: number;
  readonly processes: number;
  /** For each process and workload, at most. */
  readonly tasks: number;
  /** When the tasks start a burst of turns. Faults strike then too, and some gaps are calms. */
  readonly rushes: readonly number[];
  /** For each task and rush, at most. */
  readonly turns: number;
  /** The longest that a packet takes one way while nothing is wrong. */
  readonly latency: number;
  readonly replicaLag: number;
  /** How long after a fault a client may still suffer from it. */
  readonly recovery: number;
  /** Whether clients are given a count of `replicas`, and so wait for them at every write. */
  readonly countsReplicas: boolean;
  readonly startsWithReplica: boolean;
  readonly server: ServerTraits;
  /** Whether no fault is planned that a caller could notice. */
  readonly isUndisturbed: boolean;
  /** Whether a fault may end a client's worker thread. */
  readonly crashesWorkers: boolean;
  readonly hasFlights: boolean;
  /** Whether a workload blocks its own event loop. */
  readonly holdersStall: boolean;
}
