import type { Fault } from './fault.js';

// A claim is a renewal after an early start, and otherwise an attempt in line.
const REQUESTS = [/^swap/, /^swap/, /^(handOver|release)/, /^renew/, /^acquireIn/, /^leave/];
const STAGES = ['sent', 'run', 'answered'] as const;
const GRANT_STAGES = ['published', 'heard'] as const;

/** Has a fault strike at one step of a hand-over, and at the connection and process that take it. */
export function atHandOver(fault: Fault): Fault {
  return (scene) => {
    const { world, fleet, random } = scene;
    const isAtGrant = random.chance(0.3);
    const aim = isAtGrant ? /^grant/ : random.pick(REQUESTS);
    const stage = random.pick(isAtGrant ? GRANT_STAGES : STAGES);
    let toSkip = random.pick([0, 1, 2, 4, 8]);
    world.network.traps.add((connection, step) => {
      const subject = step.subjects.find((each) => aim.test(each));
      if (step.stage !== stage || subject === undefined || toSkip-- > 0) return false;
      const victim = () =>
        fleet.applications.find(({ process }) => process === connection.process.main) ??
        scene.victim();
      const strike = (): void => fault({ ...scene, victim, connection });
      world.trace.add('AIM', `${subject} is ${stage}`);
      // Nothing but a packet's fate can change in the middle of a step.
      if (fault.strikesConnection) strike();
      else world.loop.after(0, strike);
      return true;
    });
  };
}
