import { unwatchAbort, watchAbort } from '../util/abort-watch.js';
import type { Timers } from '../util/timers.js';
import type { Terms } from './terms.js';
import { WaitingCalls } from './waiting-calls.js';

export interface OpenCall {
  /** A client is closing. The call must end, unless that client still admits it. */
  onClosing(): void;
}

/** Whether a call may go on while its client closes. `lockId` is what it is for, if that has one. */
export type Admission = (terms: Terms, lockId: string | undefined) => boolean;

/** A client's calls that are still waiting, and whether it takes more. */
export class OpenCalls {
  readonly waiters = new WaitingCalls();
  /** Those that wait by other means than a waiter, and may be open on several clients. */
  readonly others = new Set<OpenCall>();
  /** Aborts when a drain begins, for holders that would not finish unless they are told to. */
  readonly draining = new AbortController();
  isClosing = false;
  /** Set while waiters are being sent away, so that none is asked to attempt for another. */
  isDismissing = false;
  private admission: Admission | undefined;

  constructor(readonly timers: Timers) {}

  admits(terms: Terms, lockId?: string): boolean {
    return !this.isClosing || (this.admission?.(terms, lockId) ?? false);
  }

  /** Ends and refuses every call but those that `admission` lets through. */
  turnAway(admission?: Admission): void {
    this.admission = admission;
    this.isClosing = this.isDismissing = true;
    for (const call of [...this.others, ...this.waiters.toArray()]) call.onClosing?.();
    this.isDismissing = false;
    for (const waiter of this.waiters.toArray()) waiter.wakeQueue?.();
  }

  /** Resolves after `delay`, or as soon as the signal aborts or the client closes. */
  async pause(delay: number, signal: AbortSignal | undefined): Promise<void> {
    await this.race(undefined, delay, signal);
  }

  /** Settles as `answer` does, or else with nothing as a pause would. */
  race<T>(
    answer: Promise<T> | undefined,
    delay: number,
    signal: AbortSignal | undefined,
    mayGoOn = (): boolean => !this.isClosing,
  ): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const end = (result?: T): void => {
        if (timer !== undefined) this.timers.cancel(timer);
        this.others.delete(call);
        unwatchAbort(signal, call);
        resolve(result);
      };
      const call = { cancel: () => end(), onClosing: () => mayGoOn() || end() };
      const timer = delay === Infinity ? undefined : this.timers.after(delay, end);
      this.others.add(call);
      watchAbort(signal, call);
      answer?.then(end, (error) => {
        reject(error);
        end();
      });
      if (signal?.aborted || !mayGoOn()) end();
    });
  }
}
