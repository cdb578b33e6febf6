import type { Resource } from '../ledger/resource.js';
import { lockTarget, takeTurn, type Target } from './lock-turn.js';
import { FAIR, MUTEX } from './locks.js';
import type { Task } from './task.js';
import type { Workload } from './workload.js';

// Each takes seconds to resolve, so a run has only a few of either.
const MOST_REVERSALS = 6;
const MOST_SLOW_HOLDS = 2;

/** Flows that take one lock under another. Some go against the order, and some are merely slow. */
export const deadlock: Workload = {
  // Under 'explicit', nothing says which flow has the hold of a `withLock`.
  settings: { onDeadlock: 'reject', reentry: 'implicit' },
  prepare({ ledger }, name, random) {
    const traits = random.pick([MUTEX, MUTEX, FAIR]);
    const all = [1, 2, 3, 4].map((index) => ledger.declare(`${name}-${index}`, traits));
    let [reversals, slowHolds] = [0, 0];

    function take(task: Task, [resource, ...rest]: Resource[]): Promise<void> {
      if (resource === undefined) {
        const isSlow = task.random.chance(0.1) && ++slowHolds <= MOST_SLOW_HOLDS;
        return task.process.sleep(isSlow ? task.random.between(2_000, 5_000) : 0);
      }
      const lock = task.clientOf(resource).getLock(resource.name, { fair: traits.isFair });
      const alsoDoes: Target['alsoDoes'] = () => task.work().then(() => take(task, rest));
      return takeTurn(task, { ...lockTarget(lock, [resource]), isLock: false, alsoDoes });
    }

    return (task) => {
      const some = task.random.sample(all, task.random.between(2, 3));
      const isInAnyOrder = task.random.chance(0.5) && ++reversals <= MOST_REVERSALS;
      return take(task, isInAnyOrder ? some : all.filter((each) => some.includes(each)));
    };
  },
};
