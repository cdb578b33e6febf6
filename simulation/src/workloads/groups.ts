import type { Hold, Lock } from '@leasehold/core';
import type { Resource } from '../ledger/resource.js';
import { recordHold, useHold } from './holding.js';
import { lockTarget, takeTurn } from './lock-turn.js';
import { MUTEX } from './locks.js';
import type { Task } from './task.js';
import type { Workload } from './workload.js';

const lockOn = (task: Task, resource: Resource): Lock =>
  task.clientOf(resource).getLock(resource.name, { fair: resource.traits.isStrict });

/** Overlapping sets of three locks, in any order, among callers that want only one. */
export const multiLock: Workload = {
  prepare(world, name, random) {
    const traits = { ...MUTEX, isStrict: random.chance(0.3) };
    const all = [1, 2, 3].map((index) => world.ledger.declare(`${name}-${index}`, traits));
    return (task) => {
      const resources = task.random.sample(all, task.random.between(1, 3));
      const locks = resources.map((resource) => lockOn(task, resource));
      const client = task.clientOf(resources[0] as Resource);
      const lock = locks.length === 1 ? (locks[0] as Lock) : client.getMultiLock(...locks);
      return takeTurn(task, lockTarget(lock, resources));
    };
  },
};

export const redLock: Workload = {
  deployments: 3,
  prepare(world, name) {
    const resources = world.deployments.map((each) => world.ledger.declare(name, MUTEX, each));
    return (task) => {
      const locks = resources.map((resource) => lockOn(task, resource));
      const lock = task.clientOf(resources[0] as Resource).getRedLock(...locks);
      return takeTurn(task, lockTarget(lock, resources));
    };
  },
};

export const election: Workload = {
  prepare({ ledger }, name) {
    const resource = ledger.declare(name, MUTEX);
    return async (task) => {
      const { signal } = task.patience();
      const details = { thread: task, resources: [resource], wait: Infinity, weight: 1 };
      // Only the first term is a call: nothing outside shows when a later campaign begins.
      const lacksWorker = (): boolean => task.lacksWorker();
      const call = ledger.begin({ ...details, label: `run(${name})`, signal, lacksWorker });
      const lead = async (hold: Hold): Promise<void> => {
        const held = recordHold(task, call, hold, true);
        await useHold(task, hold, held);
        await ledger.release(held, () => hold.release());
      };
      const candidacy = task.clientOf(resource).getLeaderElection(name);
      await candidacy.run(lead, { signal, fenced: true }).catch((error: unknown) => {
        ledger.end(call, { error });
      });
    };
  },
};
