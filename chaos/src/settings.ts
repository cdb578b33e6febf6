import type { Topology } from '@leasehold/testkit';

export const PRIMITIVES = [
  'lock',
  'fenced',
  'fair',
  'spin',
  'write',
  'read-write',
  'permit',
  'multi',
] as const;

/** `broken` is a lock with a deliberate flaw, which the checker must catch. */
export type Primitive = (typeof PRIMITIVES)[number] | 'broken';

export interface Settings {
  readonly topology: Topology;
  readonly primitive: Primitive | 'all';
  /** In milliseconds. */
  readonly duration: number;
  readonly seed: number;
  readonly workers: number;
  /** Whether grants and renewals wait for the replicas. */
  readonly acknowledged: boolean;
}

export const WATCHDOG_TIMEOUT = 1_500;
export const RESPONSE_TIMEOUT = 600;
export const REPLICA_TIMEOUT = 200;
export const PERMITS = 2;

/** How often a worker reads its holds and looks for a stall of its event loop. */
export const TICK = 10;
/** A longer gap between two ticks is recorded as a stall. */
export const LONGEST_UNRECORDED_GAP = 2 * TICK;

export function primitivesOf({ primitive }: Settings): readonly Primitive[] {
  return primitive === 'all' ? PRIMITIVES : [primitive];
}

/** The names in Redis that a primitive locks. Each guards a counter of the same name. */
export function namesOf(primitive: Primitive): string[] {
  return primitive === 'multi' ? ['multi-a', 'multi-b', 'multi-c'] : [primitive];
}
