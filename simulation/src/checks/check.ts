import type { World } from '../world/world.js';

/** Listens to a world's events, and calls `fail` when an invariant does not hold. */
export type Check = (world: World, fail: (message: string) => void) => void;

export const ms = (time: number): string => `${time.toFixed(1)} ms`;

/** Enough for the few requests that follow one another in a calm, on a first connection too. */
export function fewRoundTrips({ plan }: World): number {
  return 10 + 16 * (plan.latency + plan.replicaLag);
}
