import type { Resource } from '../ledger/resource.js';
import type { World } from '../world/world.js';

/** Listens to a world's events, and calls `fail` when an invariant does not hold. */
export type Check = (world: World, fail: (message: string) => void) => void;

export const ms = (time: number): string => `${time.toFixed(1)} ms`;

// Without INFO and before Redis 7.2, a client looks for a replica with a WAIT of 250 ms, which Redis
// may end 100 ms late.
const LOOK_BY_WAIT = 350;

/** How long a client's first grant may wait for that look. */
export function firstLook({ server, settings }: World['plan']): number {
  const looksByWait = server.refuses === 'info' && server.waitsFor === 'all writes';
  return looksByWait && settings.replicas === undefined ? LOOK_BY_WAIT : 0;
}

/** Enough for the few requests that follow one another in a calm, on a first connection too. */
export function fewRoundTrips({ plan }: World): number {
  return 10 + 16 * (plan.latency + plan.replicaLag) + firstLook(plan);
}

// The product's own times: how often a place in a line is refreshed, and how long a dead one stays.
export const TICK = 1_000;
const PLACE_LIFE = 4 * TICK;
/** How lately a waiter must have asked, for its code to start with no new request of its own. */
export const MOMENT = 1_000;

/** From when its waiters must make progress: the places of the dead have to lapse first. */
export function calmFor({ allFaults }: World, { traits }: Resource): number {
  return allFaults.calmFrom + (traits.isStrict ? PLACE_LIFE : 0);
}
