import type { Fleet } from '../fleet.js';
import type { Plan } from '../plan.js';
import type { Random } from '../random.js';
import { WORKLOADS } from '../workloads/index.js';
import type { FaultWatch } from '../world/fault-watch.js';
import type { World } from '../world/world.js';
import { atRequest, type Cause, type Fault, type Scene } from './fault.js';
import { FAULTS } from './index.js';
import { atHandOver } from './steps.js';

const LONGEST_FAULT = 8_000;

/** Any length, or one near a timeout, where the close calls are. */
function drawDuration({ plan }: World, random: Random): number {
  const { responseTimeout, watchdogTimeout } = plan.settings;
  const near = (timeout: number): number => timeout * random.duration(0.4, 1.4);
  const any = [random.duration(2, LONGEST_FAULT), random.duration(200, LONGEST_FAULT)];
  return Math.ceil(
    random.pick([...any, near(responseTimeout), near(Math.min(watchdogTimeout, 10_000))]),
  );
}

/** Has a fault strike while a request or its reply is on its way, and at the process that sent it. */
function inMidFlight(fault: Fault): Fault {
  return atRequest(({ process }, scene) => {
    const { world, fleet, random } = scene;
    const victim = () =>
      fleet.applications.find((each) => each.process === process.main) ?? scene.victim();
    world.loop.after(2 * world.plan.latency * random.fraction(), () => fault({ ...scene, victim }));
  });
}

/** Some faults for each rush, spread over it or all together. */
export function scheduleFaults(world: World, fleet: Fleet, plan: Plan): void {
  const { loop, trace, allFaults } = world;
  const random = world.random.fork('faults');
  const victim: Scene['victim'] = () => random.pick(fleet.applications);
  const recordedIn =
    (...others: FaultWatch[]): Cause =>
    (what, duration = 0, mend) => {
      trace.add('FAULT', duration > 0 ? `${what}, for ${duration} ms` : what);
      allFaults.record(duration, mend);
      for (const other of others) other.record(duration);
    };
  const cause = recordedIn(world.workerFaults, world.primaryFaults);
  const causeOfReplica = plan.countsReplicas ? cause : recordedIn();
  const isHot = plan.workloads.some((name) => WORKLOADS[name].isHot);
  for (const rush of plan.faults.length > 0 ? plan.rushes : []) {
    const spread = random.pick([3, 50, isHot ? 100 : 400]);
    for (let left = random.pick([0, 1, 1, 2, 3, 5]); left > 0; left--) {
      const fault = FAULTS[random.pick(plan.faults)];
      const aimed = isHot && random.chance(0.7) ? atHandOver(fault) : undefined;
      const strike = fault.isAimed ? fault : (aimed ?? random.pick([inMidFlight(fault), fault]));
      const duration = drawDuration(world, random);
      const scene = { world, fleet, random, victim, cause, causeOfReplica, duration };
      loop.at(rush + spread * random.fraction(), () => strike(scene));
    }
  }
}
