import type { Fleet } from '../fleet.js';
import type { Connection } from '../network/connection.js';
import { actionsOf } from '../network/requests.js';
import type { Random } from '../random.js';
import type { Application } from '../world/application.js';
import type { World } from '../world/world.js';

export interface Scene {
  readonly world: World;
  readonly fleet: Fleet;
  readonly random: Random;
  /** The application to strike, for a fault that needs one. */
  readonly victim: () => Application;
  /** How long it should last, if it lasts. */
  readonly duration: number;
  /** Traces the fault, and suspends the checks of progress until `mend` has run and had its effect. */
  readonly cause: (what: string, duration?: number, mend?: () => void) => void;
}

export type Fault = (scene: Scene) => void;

// Aimed, or the rarer requests would hardly ever be hit.
const AIMS = [/./, /./, /./, /^acquire/, /^(release|handOver)/, /^(renew|update)/];

/** A fault that strikes one of the next script calls, just as it leaves. */
export function atRequest(strike: (connection: Connection, scene: Scene) => void): Fault {
  return (scene) => {
    const aim = scene.random.pick(AIMS);
    let toSkip = scene.random.pick([0, 0, 1, 2, 4, 8]);
    scene.world.network.traps.add((connection, request) => {
      if (!actionsOf(request).some(({ action }) => aim.test(action)) || toSkip-- > 0) return false;
      strike(connection, scene);
      return true;
    });
  };
}
