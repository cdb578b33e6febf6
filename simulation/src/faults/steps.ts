import type { Held } from '../ledger/held.js';
import type { Connection } from '../network/connection.js';
import type { Step } from '../network/network.js';
import type { Process } from '../world/process.js';
import { stall } from '../world/stall.js';
import type { Fault, Scene } from './fault.js';

const OF_REQUEST = ['sent', 'run', 'answered'] as const;

/** What a hand-over is made of. `Connection` names the subjects. */
const PARTS = {
  swap: { subject: /^swap/, stages: OF_REQUEST },
  'hand-over': { subject: /^handOver/, stages: OF_REQUEST },
  release: { subject: /^release/, stages: OF_REQUEST },
  grant: { subject: /^grant$/, stages: ['published', 'heard'] },
  claim: { subject: /^claimOfGrant$/, stages: OF_REQUEST },
  attempt: { subject: /^acquireIn/, stages: OF_REQUEST },
  withdrawal: { subject: /^leave/, stages: OF_REQUEST },
} satisfies Record<string, { subject: RegExp; stages: readonly Step['stage'][] }>;

const STEPS = Object.entries(PARTS).flatMap(([part, { subject, stages }]) =>
  stages.map((stage) => ({ name: `${part} ${stage}`, subject, stage })),
);
const FIRST_LINE = 'relay before its swap';

/** The moments at which `hand-over-stall` blocks a loop. */
export const HAND_OVER_STEPS = [FIRST_LINE, ...STEPS.map(({ name }) => name)];

const drawSkips = ({ random }: Scene): number => random.pick([0, 0, 1, 2, 4, 8]);

/** Strikes in the middle of one of the next times that a step is taken. */
function atStep(name: string, scene: Scene, strike: (connection: Connection) => void): void {
  const { subject, stage } = STEPS.find((each) => each.name === name) as (typeof STEPS)[number];
  const { network, trace } = scene.world;
  let toSkip = drawSkips(scene);
  network.traps.add((connection, step) => {
    const isAimedAt = step.stage === stage && step.subjects.some((each) => subject.test(each));
    if (!isAimedAt || toSkip-- > 0) return false;
    trace.add('AIM', name);
    strike(connection);
    return true;
  });
}

/** Strikes as a holder starts whose lock Redis still has in a predecessor's name. */
function atEarlyStart(scene: Scene, strike: (process: Process) => void): void {
  const { events, trace } = scene.world;
  let toSkip = drawSkips(scene);
  events.on('granted', function spring({ belief, thread }: Held) {
    if (!belief.stakes.some(({ predecessors }) => predecessors?.length) || toSkip-- > 0) return;
    events.off('granted', spring);
    trace.add('AIM', FIRST_LINE);
    strike(thread.process);
  });
}

/** Has a fault strike at one step of a hand-over, and at the connection and process that take it. */
export function atHandOver(fault: Fault): Fault {
  return (scene) => {
    const { world, fleet, random } = scene;
    atStep(random.pick(STEPS).name, scene, (connection) => {
      const victim = () =>
        fleet.applications.find(({ process }) => process === connection.process.main) ??
        scene.victim();
      const strike = (): void => fault({ ...scene, victim, connection });
      // Only a connection can fail in the middle of a step. Any other fault waits for the step's
      // end.
      if (fault.strikesConnection) strike();
      else world.loop.after(0, strike);
    });
  };
}

/** Blocks a loop in the middle of a hand-over, as code does that blocks from its first line. */
export const handOverStall: Fault = Object.assign(
  (scene: Scene) => {
    const { world, random } = scene;
    const leases = Math.ceil(world.plan.settings.watchdogTimeout * random.duration(0.5, 2.5));
    const step = random.pick([FIRST_LINE, ...HAND_OVER_STEPS]);
    const block = ({ main }: Process): void => {
      if (main.state === 'running') world.events.emit('blockedAt', step);
      stall(world, main, random.pick([scene.duration, leases, leases]));
    };
    if (step === FIRST_LINE) atEarlyStart(scene, block);
    else atStep(step, scene, ({ process }) => block(process));
  },
  { isAimed: true },
);
