import { type Sleeper, WaitQueue } from './wait-queue.js';
import type { AttemptResult } from './waitable.js';

/**
 * Waiters that are served in their order of arrival at Redis. Each goes there once to take its
 * place, and after that only the first attempts, so that idle waiters cost no more than one does.
 */
export class OrderedQueue extends WaitQueue {
  override join(waiter: Sleeper): void {
    this.waiters.push(waiter);
    this.launch(waiter).attempt();
  }

  override onRefused(waiter: Sleeper, result: AttemptResult): void {
    if (this.isFirst(waiter)) super.onRefused(waiter, result);
    else this.land(waiter);
  }

  override onOutage(waiter: Sleeper): void {
    if (this.isFirst(waiter)) super.onOutage(waiter);
    else this.land(waiter);
  }

  protected override attemptIfDue(): void {
    const { first } = this.waiters;
    if (first !== undefined && first.wakeUpsSeen < 0) this.launch(first).attempt();
  }

  /** The next must speak for its place before the lock is released. */
  protected override sleepBehindHolder(): void {
    this.wake();
  }
}
