import type { Holder } from './await-chain.js';

/**
 * How a function got a call's result: by `await`, in a `.then`, or from a helper that it awaited.
 */
export type ResultSource = 'await' | 'then' | 'helper';

/** What a `lock()` or `tryLock()` came to, as the functions that await it see it. */
export interface CallResult {
  readonly lockId: string;
  /** Whether it can still affect an `unlock()`. */
  readonly isLive: boolean;
  /** Whether a function that returns hands it to its caller. */
  readonly passesUp: boolean;
  /** Puts it in the context of a function that is resuming. False if it is not for that function. */
  enter(invocation: Invocation, source: ResultSource): boolean;
  onPassedTo(invocation: Invocation): void;
}

const NONE: readonly CallResult[] = [];

/** One run of an async function, or one `.then` callback, that a lock call's result has reached. */
export class Invocation implements Holder {
  isRunning = true;
  /** Its own promise. That is known once it has itself awaited a lock call. */
  promise: Promise<unknown> | undefined = undefined;
  /** Whether it has itself awaited a grant, and so may re-enter. */
  isHolder = false;
  private results: CallResult[] = [];
  private sweepAt = 8;

  /** Awaits a promise on this function's behalf, so that the function shows in an await chain. */
  readonly marker = async (awaited: Promise<unknown>): Promise<unknown> => await awaited;

  get isIdentified(): boolean {
    return this.promise !== undefined;
  }

  get isHolding(): boolean {
    return this.isHolder && this.hasLiveResults;
  }

  get hasLiveResults(): boolean {
    const { results } = this;
    while (results.length > 0 && !(results[results.length - 1] as CallResult).isLive) results.pop();
    return results.length > 0;
  }

  receive(result: CallResult, source: ResultSource): void {
    if (!result.enter(this, source)) return;
    if (this.results.push(result) < this.sweepAt) return;
    // Drop the ended results now and then: a loop can lock for ever, and release in any order.
    this.results = this.results.filter(({ isLive }) => isLive);
    this.sweepAt = 2 * this.results.length + 8;
  }

  /**
   * For a callback whose result nobody awaits. The callback that it scheduled inherits its results.
   */
  endAndContinue(): Invocation {
    const next = new Invocation();
    for (const result of this.end()) {
      next.results.push(result);
      result.onPassedTo(next);
    }
    return next;
  }

  /** Call this when the function returns. Gives the results that pass to its caller. */
  end(): readonly CallResult[] {
    this.isRunning = false;
    if (!this.hasLiveResults) return NONE;
    return this.results.splice(0).filter(({ isLive, passesUp }) => isLive && passesUp);
  }
}
