import { type Line, provisionalLease, type Standing } from './line.js';

/** One waiter's place in a {@link Line}. */
export class Place implements Standing {
  readonly lease: number;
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
    ttl: number,
    /** Whether its waiter means to start on the message of a direct grant, without a claim. */
    readonly startsEarly: boolean,
  ) {
    this.lease = startsEarly ? ttl : provisionalLease(ttl);
  }
}
