import type { ClientOptions } from '@leasehold/core';
import type { Random } from '../random.js';
import type { World } from '../world/world.js';
import type { Task } from './task.js';

/** One turn of one task, such as taking a lock, working and releasing it. */
export type Turn = (task: Task) => Promise<void>;

export interface Workload {
  /** How many independent deployments it needs, if more than one. */
  readonly deployments?: number;
  /** Whether it hands over so often that faults can be aimed at the steps of that. */
  readonly isHot?: boolean;
  /** What it needs of every client. */
  readonly settings?: Pick<ClientOptions, 'onDeadlock' | 'reentry'>;
  /** Declares its resources under `name`, and gives what its tasks do. */
  prepare(world: World, name: string, random: Random): Turn;
}
