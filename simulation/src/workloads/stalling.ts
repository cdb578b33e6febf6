import { stall } from '../world/stall.js';
import { declareAnyLock } from './any-lock.js';
import { askIfValid } from './holding.js';
import { takeTurn, type Target } from './lock-turn.js';
import type { Workload } from './workload.js';

const MOST_STALLS = 4;

/** Holders that block their event loop, some of them for longer than their lease or `maxStall`. */
export const stalling: Workload = {
  prepare(world, name, random) {
    const targetFor = declareAnyLock(world, name, random);
    let stalls = 0;
    return (task) => {
      const alsoDoes: Target['alsoDoes'] = async (hold, held) => {
        if (!task.random.chance(0.2) || ++stalls > MOST_STALLS) return;
        if (task.random.chance(0.5)) await task.work();
        stall(world, task.process, task.aboutALease(), () => askIfValid(task, hold, held));
        await task.process.sleep(0);
      };
      return takeTurn(task, { ...targetFor(task), alsoDoes });
    };
  },
};
