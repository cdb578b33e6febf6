import type { Line, Standing } from './line.js';

/** One waiter's place in a {@link Line}. */
export class Place implements Standing {
  arrival = 0;
  heardOutsider = false;
  follows = false;
  isPromoted = false;
  yields = false;
  /** When its owner's first request in line was made, on the lease clock. No grant can be older. */
  since = NaN;

  constructor(
    readonly line: Line,
    /** When it was first asked for, on the lease clock. */
    readonly askedAt: number,
  ) {}
}
