import { Alarm, Scheduler } from '@leasehold/watchdog';
import { detach } from '../threads/context.js';

/** Something with one alarm, set by `performance.now()`. */
export abstract class Timed extends Alarm {
  abstract onAlarm(): void;
}

export type Timers = Scheduler<Timed>;

export function createTimers(): Timers {
  return new Scheduler<Timed>({
    now: () => performance.now(),
    ring: (timed) => timed.onAlarm(),
    keepsAlive: true,
    detach,
  });
}

class Delayed extends Timed {
  constructor(readonly onAlarm: () => void) {
    super();
  }
}

export function after(timers: Timers, delay: number, action: () => void): Timed {
  const delayed = new Delayed(action);
  timers.set(delayed, performance.now() + delay);
  return delayed;
}

/** A pause that doubles with each failure. The jitter keeps processes from retrying in step. */
export function backOff(failures: number, first = 20, longest = 500): number {
  return Math.min(first * 2 ** failures, longest) * (0.5 + Math.random() / 2);
}
