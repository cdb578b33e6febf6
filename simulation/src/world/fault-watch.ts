import type { Loop } from './loop.js';

/** Whether faults are at work. Safety is checked always, and progress only in a calm. */
export class FaultWatch {
  private active = 0;
  private lastEndedAt = -Infinity;

  constructor(
    private readonly loop: Loop,
    /** How long clients may take to notice that a fault is over. */
    private readonly recovery: number,
  ) {}

  /** From when the calm lasts, in which clients must make progress. It may be in the future. */
  get calmFrom(): number {
    return this.active > 0 ? Infinity : this.lastEndedAt + this.recovery;
  }

  /** Records a fault that lasts for `duration`, and runs `mend` at its end. */
  record(duration = 0, mend?: () => void): void {
    this.active++;
    this.loop.after(duration, () => {
      mend?.();
      this.active--;
      this.lastEndedAt = this.loop.now;
    });
  }
}
