import { randomUUID } from 'node:crypto';
import { systemClock } from '@leasehold/watchdog';
import { detach } from '../context/context.js';
import type { Runtime } from '../driver.js';

/** The process's own time and randomness. Its timers inherit no hold. */
export const system: Omit<Runtime, 'openDriver'> = {
  clock: {
    ...systemClock,
    setTimeout: (action, delay) => detach(() => systemClock.setTimeout(action, delay)),
    nextTick: (action) => detach(() => systemClock.nextTick(action)),
  },
  random: { fraction: () => Math.random(), uuid: () => randomUUID() },
};
