import type { AttemptResult } from './results.js';
import { type Queued, WaitQueue } from './wait-queue.js';

/**
 * Waiters that must each be known to Redis: for a place in a strict line, or so that a flight knows
 * which results they have waited for. After that only the first attempts, so that idle waiters cost
 * no more than one does.
 */
export class OrderedQueue extends WaitQueue {
  /** Those that are still to be sent to Redis, or to be sent again after an outage. */
  private readonly unknown = new Set<Queued>();

  override wantsPlace(waiter: Queued): boolean {
    return this.isStrict || super.wantsPlace(waiter);
  }

  override join(waiter: Queued): void {
    const { first } = this.waiters;
    this.waiters.push(waiter);
    if (first === undefined || !this.isStrict) return this.launch(waiter).attempt();
    // The first's attempt may take a slower connection, and must not be overtaken.
    this.unknown.add(waiter);
    if (first.arrival > 0) this.introduceAll();
  }

  override onGranted(waiter: Queued, term: number, result?: AttemptResult): void {
    // First, so that they have their places in order before any of them attempts.
    this.introduceAll();
    super.onGranted(waiter, term, result);
  }

  override onRefused(waiter: Queued, result: AttemptResult): void {
    if (this.waiters.first === waiter) {
      super.onRefused(waiter, result);
      return this.introduceAll();
    }
    this.putToSleep(waiter);
    if (waiter.isDue) this.attemptIfAsleep(waiter);
  }

  override onOutage(waiter: Queued): void {
    if (this.waiters.first === waiter) return super.onOutage(waiter);
    this.putToSleep(waiter);
    this.unknown.add(waiter);
  }

  protected override attemptIfDue(): void {
    this.attemptIfAsleep(this.waiters.first);
  }

  /** The next waiter attempts now, to keep this client's places from expiring during the hold. */
  protected override sleepBehindHolder(): void {
    this.attemptIfDue();
  }

  protected override launch(waiter: Queued): Queued {
    this.unknown.delete(waiter);
    return super.launch(waiter);
  }

  protected override remove(waiter: Queued): boolean {
    this.unknown.delete(waiter);
    return super.remove(waiter);
  }

  private get isStrict(): boolean {
    return this.resource.line?.options.isStrict === true;
  }

  private introduceAll(): void {
    for (const waiter of this.unknown) this.launch(waiter).attempt(this.isStrict);
  }
}
