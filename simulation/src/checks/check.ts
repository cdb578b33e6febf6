import type { Resource } from '../ledger/resource.js';
import type { World } from '../world/world.js';

/** Listens to a world's events, and calls `fail` when an invariant does not hold. */
export type Check = (world: World, fail: (message: string) => void) => void;

export const ms = (time: number): string => `${time.toFixed(1)} ms`;

/** Enough for the few requests that follow one another in a calm, on a first connection too. */
export function fewRoundTrips({ plan }: World): number {
  return 10 + 16 * (plan.latency + plan.replicaLag);
}

// The product's own times: how often a place in a line is refreshed, and how long a dead one stays.
export const TICK = 1_000;
const PLACE_LIFE = 4 * TICK;

/** From when its waiters must make progress: the places of the dead have to lapse first. */
export function calmFor({ weather }: World, { traits }: Resource): number {
  return weather.calmFrom + (traits.hasLine ? PLACE_LIFE : 0);
}
