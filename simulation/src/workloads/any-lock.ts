import type { Random } from '../random.js';
import type { World } from '../world/world.js';
import { lockTarget, type Target } from './lock-turn.js';
import { FAIR, MUTEX, READ_WRITE_LOCK } from './locks.js';
import type { Task } from './task.js';

/** Declares a fenced, a fair or a read-write lock. Gives a way to take it, or either side of it. */
export function declareAnyLock(
  { ledger }: World,
  name: string,
  random: Random,
): (task: Task, isReader?: boolean) => Target {
  const traits = random.pick([{ ...MUTEX, handsOver: true }, FAIR, READ_WRITE_LOCK]);
  const resource = ledger.declare(name, traits);
  return (task, isReader = task.random.chance(0.5)) => {
    const client = task.clientOf(resource);
    if (traits !== READ_WRITE_LOCK)
      return lockTarget(client.getLock(name, { fenced: true, fair: traits.isFair }), [resource]);
    const pair = client.getReadWriteLock(name);
    return isReader
      ? lockTarget(pair.readLock(), [resource])
      : lockTarget(pair.writeLock(), [resource], traits.capacity);
  };
}
