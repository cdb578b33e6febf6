import type { Random } from '../random.js';
import type { Fleet } from '../fleet.js';
import type { World } from '../world/world.js';

export interface Scene {
  readonly world: World;
  readonly fleet: Fleet;
  readonly random: Random;
  /** How long it should last, if it lasts. */
  readonly duration: number;
  /** Traces the fault, and suspends the checks of progress until `mend` has run and had its effect. */
  readonly cause: (what: string, duration?: number, mend?: () => void) => void;
}

export type Fault = (scene: Scene) => void;
