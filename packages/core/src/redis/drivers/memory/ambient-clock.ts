import type { Clock, Timer } from '@leasehold/watchdog';
import { detach } from '../../../context/context.js';
import { system } from '../system.js';

/**
 * A timer that can be restarted on another `setTimeout`, as fake timers are installed or removed.
 */
class MovableTimer implements Timer {
  stop: (() => void) | undefined;
  private handle: Partial<Timer> | undefined;
  private keepsAlive = true;

  constructor(
    private readonly ring: () => void,
    readonly dueAt: number,
  ) {}

  start(delay: number): void {
    this.stop?.();
    const clear = clearTimeout;
    const handle = detach(() => setTimeout(this.ring, delay));
    this.stop = () => clear(handle);
    this.handle = handle;
    if (!this.keepsAlive) this.unref();
  }

  ref(): void {
    this.keepsAlive = true;
    this.handle?.ref?.();
  }

  unref(): void {
    this.keepsAlive = false;
    this.handle?.unref?.();
  }
}

/**
 * The time that a test controls, by which ioredis-mock expires its keys. It follows the globals as
 * fake timers come and go, and never runs backwards. Only its timeouts wait for a fake clock.
 */
export class AmbientClock implements Clock {
  private readonly pending = new Set<MovableTimer>();
  private source = setTimeout;
  private time = 0;
  private monotonic = performance.now();
  private wall = Date.now();
  /** How much further `Date` has moved than `time`. Up to 1 ms is only rounding. */
  private wallLead = 0;

  now(): number {
    const [monotonic, wall] = [performance.now(), Date.now()];
    const isReplaced = this.source !== setTimeout;
    const passed = isReplaced ? 0 : Math.max(monotonic - this.monotonic, 0);
    this.time += passed;
    this.wallLead = Math.max(this.wallLead + wall - this.wall - passed, 0);
    [this.monotonic, this.wall, this.source] = [monotonic, wall, setTimeout];
    if (isReplaced || this.wallLead > 1) {
      // Round up to a whole millisecond, or a wait would end one fake millisecond late.
      this.time = Math.ceil(this.time + this.wallLead);
      this.wallLead = 0;
    }
    if (isReplaced)
      for (const timer of this.pending) timer.start(Math.max(timer.dueAt - this.time, 0));
    return this.time;
  }

  leaseNow(): number {
    return this.now();
  }

  setTimeout(action: () => void, delay: number): Timer {
    const timer: MovableTimer = new MovableTimer(() => {
      this.pending.delete(timer);
      action();
    }, this.now() + delay);
    this.pending.add(timer);
    timer.start(delay);
    return timer;
  }

  clearTimeout(timer: Timer | undefined): void {
    if (timer instanceof MovableTimer && this.pending.delete(timer)) timer.stop?.();
  }

  setImmediate(action: () => void): void {
    system.clock.setImmediate(action);
  }

  nextTick(action: () => void): void {
    system.clock.nextTick(action);
  }
}
