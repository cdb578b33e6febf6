import type { Fleet } from '../fleet.js';
import type { Connection } from '../network/connection.js';
import type { Random } from '../random.js';
import type { Application } from '../world/application.js';
import type { World } from '../world/world.js';

export type Cause = (what: string, duration?: number, mend?: () => void) => void;

export interface Scene {
  readonly world: World;
  readonly fleet: Fleet;
  readonly random: Random;
  /** The application to strike, for a fault that needs one. */
  readonly victim: () => Application;
  /** The connection to strike, if the fault has been aimed already. */
  readonly connection?: Connection;
  /** How long it should last, if it lasts. */
  readonly duration: number;
  /** Traces the fault, and suspends the checks of progress until `mend` has run and had its effect. */
  readonly cause: Cause;
  /** The same for a fault that leaves the primary and every client as they were. */
  readonly causeOfReplica: Cause;
}

export interface Fault {
  (scene: Scene): void;
  readonly strikesConnection?: boolean;
  /** Whether it does nothing where the primary has no replica. */
  readonly needsReplica?: boolean;
  /** Whether it finds its own moment to strike. */
  readonly isAimed?: boolean;
}

type Strike = (connection: Connection, scene: Scene) => void;

/** A fault of the scene's connection, or else of one that `choose` finds. */
export function ofConnection(strike: Strike, choose: Fault): Fault {
  const fault: Fault = (scene) =>
    scene.connection ? strike(scene.connection, scene) : choose(scene);
  return Object.assign(fault, { strikesConnection: true });
}

// Some faults wait for a certain action, or the rarer requests would hardly ever be hit.
const AIMS = [/./, /./, /./, /^acquire/, /^(release|handOver|swap)/, /^(renew|update)/];

/** A fault that strikes one of the next script calls, just as it leaves. */
export function atRequest(strike: Strike): Fault {
  return ofConnection(strike, (scene) => {
    const aim = scene.random.pick(AIMS);
    let toSkip = scene.random.pick([0, 0, 1, 2, 4, 8]);
    scene.world.network.traps.add((connection, { stage, subjects }) => {
      if (stage !== 'sent' || !subjects.some((each) => aim.test(each)) || toSkip-- > 0)
        return false;
      strike(connection, scene);
      return true;
    });
  });
}
