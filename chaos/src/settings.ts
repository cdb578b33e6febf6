export const TOPOLOGIES = ['single', 'sentinel', 'cluster', 'sharded'] as const;
export type Topology = (typeof TOPOLOGIES)[number];

export const DRIVERS = ['ioredis', 'node-redis'] as const;

/** `auto` is the library's default, `one` requires a replica, and `off` waits for none. */
export const REPLICAS = ['auto', 'one', 'off'] as const;

export const WORKER_FAULTS = [
  'kill',
  'pause',
  'block',
  'cut',
  'outage',
  'silence',
  'drop-reply',
] as const;
export const SERVER_FAULTS = [
  'flush-scripts',
  'restart',
  'failover',
  'lagging-failover',
  'switchover',
  'move-slot',
  'split-brain',
  'clock-step',
  'lose-voter',
] as const;

export const PRIMITIVES = [
  'lock',
  'fenced',
  'fair',
  'spin',
  'hot',
  'hot-fair',
  'write',
  'read-write',
  'permit',
  'multi',
  'ticket',
  'deadlock',
  'queued',
  'stall',
  'hand-over',
  'token',
  'red',
  'sized',
  'semaphore',
  'latch',
  'election',
  'flight',
] as const;

/** `broken` is a lock with a deliberate flaw, which the checker must catch. */
export type Primitive = (typeof PRIMITIVES)[number] | 'broken';

export interface Settings {
  readonly topology: Topology;
  readonly driver: (typeof DRIVERS)[number];
  /** Whether the faults include steps of Redis's clock. */
  readonly clockSteps: boolean;
  readonly primitive: Primitive | 'all';
  /** In milliseconds. */
  readonly duration: number;
  /** How long the workers go on after the last fault, in milliseconds. */
  readonly calm: number;
  readonly seed: number;
  readonly workers: number;
  readonly replicas: (typeof REPLICAS)[number];
  /** Absent, every fault that the topology has. */
  readonly faults?: readonly string[];
}

export const WATCHDOG_TIMEOUT = 1_500;
/** For the hot names: longer than the provisional lease of a grant that has yet to be claimed. */
export const HOT_WATCHDOG_TIMEOUT = 2_400;
export const RESPONSE_TIMEOUT = 600;
export const REPLICA_TIMEOUT = 200;
export const PERMITS = 2;
/** RedLock's lock on each of its independent servers. */
export const VOTES = ['red-a', 'red-b', 'red-c'];
/**
 * For how long one name of a counting semaphore or a latch is used, before the tasks take the next.
 */
export const GENERATION = { semaphore: 2_000, latch: 1_000 };
/** How long a lock that is due to be free may keep a waiter out, when nothing is amiss. */
export const WAKE_UP_TIME = 800;

/** How often a worker reads its holds and looks for a stall of its event loop. */
export const TICK = 10;
/** A longer gap between two ticks is recorded as a stall. */
export const LONGEST_UNRECORDED_GAP = 2 * TICK;

/** The workloads that block the event loop for much of the time. */
export const BLOCKING: readonly Primitive[] = ['stall', 'hand-over'];

export function primitivesOf({ primitive }: Settings): readonly Primitive[] {
  return primitive === 'all' ? PRIMITIVES : [primitive];
}

/**
 * The primitives that each worker runs. Beside others, each blocking one gets two more workers to
 * itself, since it would keep the rest from running.
 */
export function crewOf(settings: Settings): (readonly Primitive[])[] {
  const { primitive, workers } = settings;
  if (primitive !== 'all') return Array.from({ length: workers }, () => [primitive]);
  const others = PRIMITIVES.filter((each) => !BLOCKING.includes(each));
  const pairs = BLOCKING.flatMap((each) => [[each], [each]]);
  return [...Array.from({ length: workers }, () => others), ...pairs];
}

/** How many tasks each worker runs. With several, locks also change hands within a process. */
export function tasksOf(primitive: Primitive): number {
  // A second staller's wait would stand still with the first, and could not tell when the lock came free.
  if (primitive === 'stall') return 1;
  if (primitive === 'hand-over') return 4;
  return primitive === 'hot' ? 3 : 2;
}

/** Which of a worker's clients takes a name or runs a primitive. */
export function clientOf(name: string): 'usual' | 'patient' | 'voters' {
  if (name === 'red') return 'voters';
  return name.startsWith('hot') || name === 'hand-over' ? 'patient' : 'usual';
}

/** The numbers of the workers that run a primitive. */
export function workersOf(settings: Settings, primitive: Primitive): number[] {
  return crewOf(settings).flatMap((own, worker) => (own.includes(primitive) ? worker : []));
}

/** The worker that a process, call or hold belongs to, given its id. */
export function workerOf(id: string): number {
  return parseInt(id, 10);
}

/** One of a primitive's short-lived names. The hash tag keeps them all on one node. */
export function generationOf(primitive: keyof typeof GENERATION, which: number | string): string {
  return `{${primitive}}:${which}`;
}

/** The names in Redis that a primitive locks. Each guards a counter of the same name. */
export function namesOf(primitive: Primitive): string[] {
  const hasThree = primitive === 'multi' || primitive === 'deadlock';
  return hasThree ? ['a', 'b', 'c'].map((letter) => `${primitive}-${letter}`) : [primitive];
}
