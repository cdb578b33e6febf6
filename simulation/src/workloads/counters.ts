import { LATCH, SEMAPHORE } from '../ledger/formats.js';
import type { Resource, Traits } from '../ledger/resource.js';
import { IN_ORDER } from './locks.js';
import type { Patience, Task } from './task.js';
import type { Workload } from './workload.js';

/** A crashed holder never gives its permits back, so the wait needs a limit. */
export async function takeCounted(
  task: Task,
  resource: Resource,
  weight: number,
  { wait, signal }: Patience,
): Promise<void> {
  const { ledger } = task.world;
  const { name, traits } = resource;
  const counter = task.clientOf(resource).getSemaphore(name, { fair: traits.isFair });
  const label = `tryAcquire(${name}, wait ${wait}, permits ${weight})`;
  const call = ledger.begin({ thread: task, label, resources: [resource], wait, weight, signal });
  const isGranted = await counter
    .tryAcquire({ permits: weight, wait, signal })
    .catch((error: unknown) => ledger.end(call, { error }));
  if (!isGranted) return ledger.end(call, 'busy');
  let validUntil = Infinity;
  const held = ledger.grant({
    call,
    isRenewed: false,
    look: () => ({ validUntil, stakes: [] }),
  });
  await task.work();
  validUntil = -Infinity;
  await ledger.release(held, () => counter.release(weight));
}

function counting(traits: Partial<Traits>): Workload {
  return {
    prepare({ ledger }, name, random) {
      const capacity = random.between(1, 4);
      const resource = ledger.declare(name, { format: SEMAPHORE, capacity, ...traits });
      resource.deployment.preset(name, String(capacity));
      return (task) => {
        const weight = task.random.chance(0.8) ? 1 : task.random.between(1, capacity);
        return takeCounted(task, resource, weight, task.patience(true));
      };
    },
  };
}

export const semaphore = counting({});
export const fairSemaphore = counting(IN_ORDER);

export const COUNT_DOWN = 'countDown';

export const latch: Workload = {
  prepare({ ledger }, name, random) {
    const capacity = random.between(2, 30);
    const resource = ledger.declare(name, { format: LATCH, capacity });
    const resources = [resource];
    resource.deployment.preset(name, String(capacity));
    return async (task) => {
      const gate = task.clientOf(resource).getCountDownLatch(name);
      if (task.random.chance(0.5))
        return task.perform(COUNT_DOWN, resources, () => gate.countDown());
      const { wait, signal } = task.patience(true);
      const label = `await(${name}, wait ${wait})`;
      const details = { thread: task, label, resources, wait, weight: 1, signal };
      await ledger.record(details, () => gate.await({ wait, signal }));
    };
  },
};
