import { scheduleFaults } from './faults/schedule.js';
import { Fleet } from './fleet.js';
import { nameOf } from './ledger/call.js';
import type { Plan } from './plan.js';
import type { World } from './world/world.js';

// Checks run only at a step, and a key expires without one. A regular pulse lets them see it.
const PULSE = 50;
// Far more than all the leases that a run can leave to run out, one after another.
const LONGEST_RUN = 1_800_000;

/** Takes a run through its work and faults, a calm, and the closing of its clients. */
export async function direct(
  world: World,
  plan: Plan,
  fail: (message: string) => void,
): Promise<void> {
  const { loop, allFaults, events, network, ledger } = world;
  const sleep = (delay: number): Promise<void> => new Promise((wake) => loop.after(delay, wake));
  const pulse = (): void => {
    if (loop.now < LONGEST_RUN) return void loop.after(PULSE, pulse);
    fail(`The run does not end. Still open: ${[...ledger.waiting()].map(nameOf).join('; ')}`);
  };
  const fleet = new Fleet(world, plan.workloads);
  scheduleFaults(world, fleet, plan);
  pulse();

  await sleep((plan.rushes.at(-1) ?? 0) + 500);
  while (fleet.unfinished.length > 0) await sleep(4 * PULSE);
  network.traps.clear();
  do await sleep(500);
  while (loop.now < allFaults.calmFrom + 500);
  events.emit('settled');
  await Promise.all(fleet.applications.map((application) => application.close({})));
  await sleep(PULSE);
}
