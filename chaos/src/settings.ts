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
  'ticket',
  'deadlock',
  'stall',
] as const;

/** `broken` is a lock with a deliberate flaw, which the checker must catch. */
export type Primitive = (typeof PRIMITIVES)[number] | 'broken';

export interface Settings {
  readonly topology: Topology;
  readonly primitive: Primitive | 'all';
  /** In milliseconds. */
  readonly duration: number;
  /** How long the workers go on after the last fault, in milliseconds. */
  readonly calm: number;
  readonly seed: number;
  readonly workers: number;
  /** Whether grants and renewals wait for the replicas. */
  readonly acknowledged: boolean;
}

export const WATCHDOG_TIMEOUT = 1_500;
export const RESPONSE_TIMEOUT = 600;
export const REPLICA_TIMEOUT = 200;
export const PERMITS = 2;
/** How long a lock that is due to be free may keep a waiter out, when nothing is amiss. */
export const WAKE_UP_TIME = 800;

/** How often a worker reads its holds and looks for a stall of its event loop. */
export const TICK = 10;
/** A longer gap between two ticks is recorded as a stall. */
export const LONGEST_UNRECORDED_GAP = 2 * TICK;

export function primitivesOf({ primitive }: Settings): readonly Primitive[] {
  return primitive === 'all' ? PRIMITIVES : [primitive];
}

/**
 * The primitives that each worker runs. Beside others, `stall` gets two more workers to itself,
 * since it would keep the rest from running for most of the time.
 */
export function crewOf(settings: Settings): (readonly Primitive[])[] {
  const { primitive, workers } = settings;
  if (primitive !== 'all') return Array.from({ length: workers }, () => [primitive]);
  const others = PRIMITIVES.filter((each) => each !== 'stall');
  return [...Array.from({ length: workers }, () => others), ['stall'], ['stall']];
}

/** The numbers of the workers that run a primitive. */
export function workersOf(settings: Settings, primitive: Primitive): number[] {
  return crewOf(settings).flatMap((own, worker) => (own.includes(primitive) ? worker : []));
}

/** The worker that a process, call or hold belongs to, given its id. */
export function workerOf(id: string): number {
  return parseInt(id, 10);
}

/** The names in Redis that a primitive locks. Each guards a counter of the same name. */
export function namesOf(primitive: Primitive): string[] {
  const hasThree = primitive === 'multi' || primitive === 'deadlock';
  return hasThree ? ['a', 'b', 'c'].map((letter) => `${primitive}-${letter}`) : [primitive];
}
