import { soon } from '../util/timers.js';
import type { AnyPromise } from './promise-ref.js';

/**
 * Finds the last promise job that a job has queued. Jobs run in the order in which they were
 * queued, so it is the one that runs just before a job that we queue right after it.
 */
export class JobOrder {
  private current: AnyPromise | undefined;
  private previous: AnyPromise | undefined;
  private watchers = 0;

  onJobStart(job: AnyPromise): void {
    if (this.watchers === 0) return;
    this.previous = this.current;
    this.current = job;
  }

  /**
   * Call this as a job starts, and the returned function as it ends. `report` is called just after
   * the last job that it queued has run.
   */
  watch(): (report: (lastQueued: AnyPromise) => void) => void {
    let opening: AnyPromise | undefined;
    this.watchers++;
    soon(() => void (opening = this.current));
    return (report) =>
      soon(() => {
        const { previous } = this;
        if (--this.watchers === 0) this.current = this.previous = undefined;
        if (previous !== undefined && previous !== opening) report(previous);
      });
  }
}
