import type { Loop } from './loop.js';

/** Whether faults are at work. Safety is checked always, and progress only in a calm. */
export class Weather {
  private troubles = 0;
  private lastTroubleAt = -Infinity;

  constructor(
    private readonly loop: Loop,
    /** How long clients may take to notice that a fault is over. */
    private readonly recovery: number,
  ) {}

  /** From when everything must work. It may be in the future. */
  get calmFrom(): number {
    return this.troubles > 0 ? Infinity : this.lastTroubleAt + this.recovery;
  }

  /** Something is wrong for `duration`, at the end of which `mend` runs. */
  trouble(duration = 0, mend?: () => void): void {
    this.troubles++;
    this.loop.after(duration, () => {
      mend?.();
      this.troubles--;
      this.lastTroubleAt = this.loop.now;
    });
  }
}
