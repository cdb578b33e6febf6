import type { SharedClock } from '../../redis/driver.js';

/** A moment that one thread writes and another reads, with no need of either's event loop. */
export class SharedStamp {
  constructor(
    private readonly clock: SharedClock,
    private readonly cells: BigInt64Array,
    /** The first of its two cells. */
    private readonly at: number,
  ) {}

  /**
   * How long ago it was. As for a lease, that is the greater of what the two clocks say. So a read
   * that falls between the two halves of a write gives the older time, which is safe.
   */
  get age(): number {
    const { cells, clock, at } = this;
    const wall = Number(Atomics.load(cells, at + 1));
    if (wall === 0) return Infinity;
    const monotonic = Number(Atomics.load(cells, at));
    return Math.max(clock.monotonic() - monotonic, clock.wall() - wall);
  }

  /** Reads the clocks now, and returns a function that stores that time when it is called. */
  moment(): () => void {
    const { cells, clock, at } = this;
    const [monotonic, wall] = [clock.monotonic(), clock.wall()];
    return () => {
      Atomics.store(cells, at, BigInt(Math.floor(monotonic)));
      Atomics.store(cells, at + 1, BigInt(Math.floor(wall)));
    };
  }

  clear(): void {
    Atomics.store(this.cells, this.at + 1, 0n);
  }
}
