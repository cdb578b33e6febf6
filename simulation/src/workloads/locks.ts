import type { Client, Lock } from '@leasehold/core';
import { LOCK, OTHER_DATA, READ_WRITE } from '../ledger/formats.js';
import type { Traits } from '../ledger/resource.js';
import { REDISSON, REDISSON_WRITER, withForeigner } from './foreign.js';
import { lockTarget, takeOrForce, takeTurn } from './lock-turn.js';
import type { Turn, Workload } from './workload.js';

export const MUTEX: Traits = { format: LOCK, capacity: 1 };
export const IN_ORDER = { isStrict: true, isFair: true } as const;
export const FAIR: Traits = { ...MUTEX, ...IN_ORDER };
const MOST_READERS = 1_000;
export const READ_WRITE_LOCK: Traits = {
  format: READ_WRITE,
  capacity: MOST_READERS,
  isStrict: true,
};

function mutex(traits: Partial<Traits>, get: (client: Client, name: string) => Lock): Workload {
  return {
    prepare(world, name) {
      const resource = world.ledger.declare(name, { ...MUTEX, ...traits });
      const turn: Turn = (task) => {
        const lock = get(task.clientOf(resource), name);
        return takeOrForce(task, lock, lockTarget(lock, [resource]));
      };
      return withForeigner(REDISSON, resource, turn);
    },
  };
}

export const plain = mutex({ handsOver: true }, (client, name) => client.getLock(name));
export const fenced = mutex({ handsOver: true }, (client, name) => client.getFencedLock(name));
export const spin = mutex({ polls: true }, (client, name) => client.getSpinLock(name));
export const fair = mutex(FAIR, (client, name) => client.getFairLock(name, { fenced: true }));

/** Every kind of mutex on one name. */
export const mixed: Workload = {
  prepare(world, name) {
    const traits: Traits = { ...MUTEX, polls: true, isStrict: true };
    const resource = world.ledger.declare(name, traits);
    return (task) => {
      const client = task.clientOf(resource);
      const kind = { fair: task.random.chance(0.3), fenced: task.random.chance(0.3) };
      const lock = task.random.chance(0.2) ? client.getSpinLock(name) : client.getLock(name, kind);
      return takeOrForce(task, lock, lockTarget(lock, [resource]));
    };
  },
};

export const readWrite: Workload = {
  prepare(world, name, random) {
    const resources = [world.ledger.declare(name, READ_WRITE_LOCK)] as const;
    const shareOfWriters = random.pick([0.15, 0.5]);
    return withForeigner(REDISSON_WRITER, resources[0], (task) => {
      const pair = task.clientOf(resources[0]).getReadWriteLock(name);
      const read = lockTarget(pair.readLock(), resources);
      if (!task.random.chance(shareOfWriters)) return takeOrForce(task, pair.readLock(), read);
      const write = lockTarget(pair.writeLock(), resources, MOST_READERS);

      return takeOrForce(task, pair.writeLock(), { ...write, alsoAllows: read });
    });
  },
};

/** Locks a name that is the application's data, beside locks whose requests share its batches. */
export const badKey: Workload = {
  prepare(world, name) {
    const bad = world.ledger.declare(name, { format: OTHER_DATA, capacity: 1 });
    const good = world.ledger.declare(`beside-${name}`, MUTEX);
    bad.deployment.preset(name, 'precious');
    return async (task) => {
      const turns = task.random
        .sample([bad, good], 2)
        .map((resource) =>
          takeTurn(task, lockTarget(task.clientOf(resource).getLock(resource.name), [resource])),
        );
      await Promise.all(turns);
    };
  },
};
