// As in serve.lua.
const PROVISIONAL_LEASE = 2_000;
// As in line.lua.
const OWNER_LENGTH = 64;

/** What Redis calls the place of an owner, in its messages too. */
export const placeNameOf = (owner: string): string => owner.slice(0, OWNER_LENGTH);

/** One waiter's standing in a line. The flags are those of its latest attempt, as line.lua has them. */
export class Place {
  /** The longest lease that a release may grant it. 0 is none: it is told to attempt instead. */
  readonly lease: number;
  /** When it joined, by Redis's clock, or 0. It gets a lost place back by that. */
  arrival = 0;
  /** When its owner's first request in line was made, on the lease clock. No grant can be older. */
  since = NaN;
  /** Whether Redis may have it. */
  isStored = false;
  joins = false;
  follows = false;
  heard = false;
  yields = false;
  next = false;

  constructor(
    ttl: number,
    isGrantedDirectly: boolean,
    /** Whether its waiter means to start on the message of a direct grant, without a claim. */
    public startsAtOnce: boolean,
  ) {
    this.lease = startsAtOnce ? ttl : isGrantedDirectly ? Math.min(ttl, PROVISIONAL_LEASE) : 0;
  }

  get text(): string {
    let text = `${this.lease} ${this.arrival}`;
    if (this.isStored) text += ' placed';
    if (this.joins) text += ' joins';
    if (this.follows) text += ' follows';
    if (this.heard) text += ' heard';
    if (this.yields) text += ' yields';
    return this.next ? `${text} next` : text;
  }
}
