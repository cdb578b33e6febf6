import { detach } from '@leasehold/core/dist/internal.js';
import type { Clock, Timer } from '@leasehold/watchdog';
import type { Scheduled } from './loop.js';
import type { Process } from './process.js';

/** The clock that a process's clients are given. It knows which of their timers are still set. */
export class ProcessClock implements Clock {
  readonly timers = new Map<Timer | undefined, Scheduled>();

  constructor(private readonly process: Process) {}

  now(): number {
    return this.process.now();
  }

  leaseNow(): number {
    return this.process.now();
  }

  setTimeout(action: () => void, delay: number): Timer {
    const timer = { ref: () => timer, unref: () => timer };
    // The timer may be cleared after it is due, while its process is paused.
    const ring = (): unknown => this.timers.delete(timer) && action();
    this.timers.set(timer, this.process.setTimeout(ring, delay));
    return timer;
  }

  clearTimeout(timer: Timer | undefined): void {
    this.timers.get(timer)?.cancel();
    this.timers.delete(timer);
  }

  setImmediate(action: () => void): void {
    this.process.setImmediate(action);
  }

  nextTick(action: () => void): void {
    detach(() => globalThis.process.nextTick(() => this.process.run('ticks', action)));
  }
}
