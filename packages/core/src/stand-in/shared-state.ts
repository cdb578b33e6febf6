import type { SharedClock } from '../driver.js';

/** Memory that both threads see, so that neither needs the other's event loop. */
export class SharedState {
  private readonly cells: BigInt64Array;

  constructor(
    private readonly clock: SharedClock,
    readonly buffer = new SharedArrayBuffer(3 * BigInt64Array.BYTES_PER_ELEMENT),
  ) {
    this.cells = new BigInt64Array(buffer);
  }

  /**
   * How long ago the latest stamp was. As for a lease, it is the greater of what the two clocks say,
   * which also makes a read safe that falls between the two halves of a stamp.
   */
  get age(): number {
    const { cells, clock } = this;
    if (Atomics.load(cells, 1) === 0n) return Infinity;
    const [monotonic, wall] = [Number(Atomics.load(cells, 0)), Number(Atomics.load(cells, 1))];
    return Math.max(clock.monotonic() - monotonic, clock.wall() - wall);
  }

  get isFlagged(): boolean {
    return Atomics.load(this.cells, 2) === 1n;
  }

  /** Gives what to call to stamp this moment, now or later. */
  moment(): () => void {
    const { cells, clock } = this;
    const times = [clock.monotonic(), clock.wall()];
    return () => times.forEach((time, at) => Atomics.store(cells, at, BigInt(Math.floor(time))));
  }

  flag(): void {
    Atomics.store(this.cells, 2, 1n);
  }
}
