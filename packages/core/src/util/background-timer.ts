import type { Clock, Timer } from '@leasehold/watchdog';

/**
 * A timer that keeps no process alive. If it is set several times, it runs once, at the earliest
 * time.
 */
export class BackgroundTimer {
  private timer: Timer | undefined;
  private dueAt = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly work: () => void,
  ) {}

  within(delay: number): void {
    const dueAt = this.clock.now() + delay;
    if (dueAt >= this.dueAt) return;
    this.cancel();
    this.dueAt = dueAt;
    this.timer = this.clock.setTimeout(() => {
      this.dueAt = Infinity;
      this.work();
    }, delay);
    this.timer.unref();
  }

  cancel(): void {
    this.clock.clearTimeout(this.timer);
    if (this.dueAt !== -Infinity) this.dueAt = Infinity;
  }

  /** Cancels it for good. */
  close(): void {
    this.cancel();
    this.dueAt = -Infinity;
  }
}
