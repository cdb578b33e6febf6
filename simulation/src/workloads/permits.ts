import type { Permit, PermitExpirableSemaphore } from '@leasehold/core';
import { PERMITS } from '../ledger/formats.js';
import type { Resource, Traits } from '../ledger/resource.js';
import { type Form, takeTurn, type Target, useAndRelease } from './lock-turn.js';
import { IN_ORDER } from './locks.js';
import type { Task } from './task.js';
import { trustLease } from './trusted-lease.js';
import type { Workload } from './workload.js';

function takeAsHold(task: Task, pool: PermitExpirableSemaphore, resource: Resource): Promise<void> {
  const { name, traits } = resource;
  const resources = [resource];
  const weight = task.random.chance(0.8) ? 1 : task.random.between(1, traits.capacity);
  const withPermit: Form = (options, body) =>
    pool.withPermit((hold) => useAndRelease(hold, body), { ...options, permits: weight });
  const alsoDoes: Target['alsoDoes'] = async (permit, held) => {
    if (!task.tends('extensions', 0.3)) return;
    const lease = task.lease();
    held.isRenewed = false;
    await task.perform(`updateLeaseTime(${lease})`, resources, () =>
      pool.updateLeaseTime((permit as Permit).id, lease),
    );
  };
  return takeTurn(task, {
    name,
    resources,
    weight,
    forms: { withPermit },
    isLock: false,
    alsoDoes,
  });
}

async function takeById(
  task: Task,
  pool: PermitExpirableSemaphore,
  resource: Resource,
): Promise<void> {
  const { ledger, plan } = task.world;
  const { wait, signal } = task.patience();
  const lease = task.tends('fixed leases', 0.4) ? task.lease() : undefined;
  const label = `tryAcquire(${resource.name}, wait ${wait}, lease ${lease})`;
  const call = ledger.begin({
    thread: task,
    label,
    resources: [resource],
    wait,
    weight: 1,
    lease,
    signal,
    lacksWorker: () => lease === undefined && task.lacksWorker(),
  });
  const id = await pool
    .tryAcquire({ wait, lease, signal })
    .catch((error: unknown) => ledger.end(call, { error }));
  if (!id) return ledger.end(call, 'busy');
  // Redis counts a permit's life from the start of the millisecond.
  const end = call.startedAt + (lease ?? plan.settings.watchdogTimeout) - 1;
  const held = trustLease(ledger, call, resource, id, end);
  await task.work();
  await ledger.release(held, () => pool.tryRelease(id));
}

function expirable(traits: Partial<Traits>): Workload {
  return {
    prepare({ ledger }, name, random) {
      const capacity = random.between(1, 4);
      const resource = ledger.declare(name, { format: PERMITS, capacity, ...traits });
      resource.deployment.preset(name, String(capacity));
      return (task) => {
        const pool = task
          .clientOf(resource)
          .getPermitExpirableSemaphore(name, { fair: traits.isFair });
        return (task.random.chance(0.3) ? takeById : takeAsHold)(task, pool, resource);
      };
    },
  };
}

export const permits = expirable({});
export const fairPermits = expirable(IN_ORDER);
