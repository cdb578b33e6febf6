import type { Scene } from './faults/fault.js';
import { FAULTS } from './faults/index.js';
import { Fleet } from './fleet.js';
import { nameOf } from './ledger/call.js';
import type { World } from './world/world.js';

// Checks look at each step, and an expiry in Redis is none.
const PULSE = 50;
const LONGEST_FAULT = 8_000;
// Far more than all the leases that a run can leave to run out, one after another.
const LONGEST_RUN = 1_800_000;

function scheduleFaults(world: World, fleet: Fleet): void {
  const { plan, loop, trace, weather } = world;
  const random = world.random.fork('faults');
  const cause: Scene['cause'] = (what, duration = 0, mend) => {
    trace.add('FAULT', duration > 0 ? `${what}, for ${duration} ms` : what);
    weather.trouble(duration, mend);
  };
  for (const rush of plan.faults.length > 0 ? plan.rushes : []) {
    for (let left = random.pick([0, 1, 1, 2, 4]); left > 0; left--) {
      const fault = FAULTS[random.pick(plan.faults)];
      const duration = Math.ceil(random.duration(random.pick([2, 200]), LONGEST_FAULT));
      loop.at(rush + random.duration(1, 400), () =>
        fault({ world, fleet, random, duration, cause }),
      );
    }
  }
}

/** Takes a run through its work and faults, a calm, and the closing of its clients. */
export async function direct(world: World, fail: (message: string) => void): Promise<void> {
  const { loop, weather, events, network, ledger, plan } = world;
  const sleep = (delay: number): Promise<void> => new Promise((wake) => loop.after(delay, wake));
  const pulse = (): void => {
    if (loop.now < LONGEST_RUN) return void loop.after(PULSE, pulse);
    fail(`The run does not end. Still open: ${[...ledger.waiting()].map(nameOf).join('; ')}`);
  };
  const fleet = new Fleet(world);
  scheduleFaults(world, fleet);
  pulse();

  await sleep((plan.rushes.at(-1) ?? 0) + 500);
  while (fleet.unfinished.length > 0) await sleep(4 * PULSE);
  network.traps.clear();
  do await sleep(500);
  while (loop.now < weather.calmFrom + 500);
  events.emit('settled');
  await Promise.all(fleet.applications.map((application) => application.close({})));
  await sleep(PULSE);
}
