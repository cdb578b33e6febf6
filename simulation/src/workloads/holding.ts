import type { Hold } from '@leasehold/core';
import type { Call } from '../ledger/call.js';
import type { Belief, Held } from '../ledger/held.js';
import type { Resource } from '../ledger/resource.js';
import { snapshotOf } from './peek.js';
import type { Task } from './task.js';

function beliefOf(task: Task, hold: Hold, resources: readonly Resource[]): Belief {
  const { validUntil, leases } = snapshotOf(hold);
  const stakes = leases.flatMap(({ lease: { primitive, owner, relay }, validUntil: end }) => {
    const named = resources.filter(({ name }) => name === primitive.name);
    const resource = named.find(
      (each) => named.length === 1 || owner.startsWith(task.clientOf(each).id),
    );
    if (resource === undefined) throw new Error(`${owner} holds something that was not asked for`);
    const owners = resource.traits.format.split?.(owner) ?? [owner];
    const predecessors = relay?.holders.split(' ').filter((each) => each !== owner) ?? [];
    return owners.map((each) => ({
      resource,
      owner: each,
      predecessors,
      validUntil: task.process.timeOf(end),
    }));
  });
  return { validUntil: task.process.timeOf(validUntil), stakes };
}

/** Records the grant of one of the product's holds. */
export function recordHold(task: Task, call: Call, hold: Hold, isRenewed: boolean): Held {
  const { token, signal } = hold;
  const look = (): Belief => beliefOf(task, hold, call.resources);
  return task.world.ledger.grant({ call, token, signal, isRenewed, look });
}

/** What a holder does with a hold before it lets go. */
export async function useHold(task: Task, hold: Hold, held: Held): Promise<void> {
  if (task.tends('extensions', 0.2)) {
    const lease = task.lease();
    // To extend a hold past its `maxHold` is an error, so the task does not try.
    if (snapshotOf(hold).leases.every((each) => each.lease.limit > task.process.now() + lease))
      await task.perform(`extend(${lease})`, held.call.resources, () => hold.extend(lease));
  }
  await task.work();
  // Most holders never read `isValid`, since that announces a loss and would hide a late timer.
  if (task.tends('isValid', 0.5)) askIfValid(task, hold, held);
}

export function askIfValid({ world }: Task, hold: Hold, held: Held): void {
  held.belief = held.look();
  // A worker may know of a loss that its main thread hears of only by asking.
  const isNews = snapshotOf(hold).leases.some(({ lease }) => lease.cover?.isGone);
  const { isValid } = hold;
  if (isValid || !isNews) world.events.emit('asked', held, isValid);
}
