import { soon } from '../util/timers.js';
import type { AnyPromise } from './promise-ref.js';

/** Promise jobs run in the order in which they were queued, which shows what one job has queued last. */
export class JobOrder {
  private current: AnyPromise | undefined;
  private previous: AnyPromise | undefined;
  private watchers = 0;

  onJobStart(job: AnyPromise): void {
    if (this.watchers === 0) return;
    this.previous = this.current;
    this.current = job;
  }

  /** Call this as a job starts, and what it returns as that ends. It reports just after that last job. */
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
