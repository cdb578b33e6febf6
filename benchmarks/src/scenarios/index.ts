import { COMMANDS_A_TURN } from './commands.js';
import { CLUSTER_CYCLES, FAMILY_CYCLES, LOCK_CYCLES } from './cycles.js';
import { FAR_CYCLES } from './far.js';
import { growthScenarios, loadScenarios } from './growth.js';
import { HANDOVER } from './handover.js';
import { holdsScenario, millionScenario, peerHoldsScenario } from './holds.js';
import { idleScenarios } from './idle.js';
import { REPLICA_CYCLES } from './replica.js';
import type { Scenario } from './scenario.js';
import { topScenarios } from './top.js';
import { TRACKING } from './tracking.js';
import { waitersScenario } from './waiters.js';
import { FIRST_CALL, WORKER_MEMORY } from './watchdog-worker.js';

/** Every scenario, with its numbers of holds and waiters multiplied by `scale`. */
export function allScenarios(scale: number): Scenario[] {
  return [
    ...LOCK_CYCLES,
    HANDOVER,
    ...FAR_CYCLES,
    CLUSTER_CYCLES,
    REPLICA_CYCLES,
    waitersScenario(scale),
    holdsScenario(scale),
    ...growthScenarios(scale),
    TRACKING,
    FIRST_CALL,
    WORKER_MEMORY,
    ...FAMILY_CYCLES,
    peerHoldsScenario(scale),
    millionScenario(scale),
    ...idleScenarios(scale),
    ...loadScenarios(scale),
    ...COMMANDS_A_TURN,
    ...topScenarios(scale),
  ];
}
