/** What one attempt came to. A primitive may add what it needs for its next. */
export interface AttemptResult {
  readonly isGranted: boolean;
  /** What a grant is worth: a fencing token, a number of permits, or 0. */
  readonly value: number;
  /** After a grant of something shared, how many more would fit. With a `size`, what is free. */
  readonly room: number;
  /** Without room, in how many milliseconds it is worth trying again even if nothing is published. */
  readonly retryIn: number;
  /** Whether those who take no turns, such as Java, want the same permits. */
  readonly hasOutsiders?: boolean;
  /** Why it is of no use to try again, if that is so. */
  readonly error?: Error;
}

export interface ReleaseResult {
  readonly wasHeld: boolean;
  /** How many subscribers heard of it. */
  readonly receivers: number;
}

export interface HandOverResult extends AttemptResult {
  readonly release: ReleaseResult;
}

/** One try to acquire. */
export interface Attempt<Result = AttemptResult> {
  /** Who is asking. It changes after a try whose outcome is unknown, which is then undone. */
  readonly owner: string;
  /** Stays the same for the whole call, to keep a place in a queue in Redis. */
  readonly ticket: string;
  /** The TTL to ask for; 0 for something that is not leased. */
  readonly ttl: number;
  /** Whether the caller will wait if it is refused. */
  readonly staying: boolean;
  /** Whether other local callers wait behind it. */
  readonly hasCompany: boolean;
  /** This call's latest refused attempt. */
  readonly refusal: Result | undefined;
}
