import type { Clock, Timer } from '@leasehold/watchdog';
import type { Linked } from './list.js';

// The timer runs this much late, so that items of nearly the same age share their requests.
const SPREAD = 100;

export interface Aged<T> extends Linked<T> {
  readonly startedAt: number;
  stage: 'young' | 'lasting' | undefined;
}

export interface AgeObserver<T> {
  onLasting(item: T): void;
  /**
   * Also called, without `onLasting`, for an item that grew old while the event loop was blocked.
   */
  onEnded(item: T): void;
  /** Short-lived items have kept coming for at least `age`, and this is one of them. */
  onBusy?(item: T): void;
}

/**
 * Reports the holds or waits that last longer than `age`. It has one timer for all, so a short one
 * costs only a list entry.
 */
export class Ageing<T extends Aged<T>> {
  readonly observers: AgeObserver<T>[] = [];
  // This repeats `List` on purpose. With two more kinds of item, V8 would stop optimising that
  // class.
  private oldest: T | undefined = undefined;
  private youngest: T | undefined = undefined;
  private timer: Timer | undefined;
  private isClosed = false;

  constructor(
    private readonly clock: Clock,
    private readonly age: number,
  ) {}

  /** Items must come in the order of `startedAt`. */
  add(item: T): void {
    item.stage = 'young';
    item.previous = this.youngest;
    if (this.youngest === undefined) this.oldest = item;
    else this.youngest.next = item;
    this.youngest = item;
    if (this.timer === undefined && !this.isClosed) this.sweepFor(item);
  }

  /** With `mayBeOverdue`, it reads the clock to see whether the item grew old unnoticed. */
  remove(item: T, mayBeOverdue = false): void {
    const { stage } = item;
    item.stage = undefined;
    if (stage === 'young') this.unlink(item);
    if (stage === 'lasting' || (mayBeOverdue && this.isOfAge(item))) {
      for (const observer of this.observers) observer.onEnded(item);
    }
  }

  close(): void {
    this.isClosed = true;
    this.clock.clearTimeout(this.timer);
  }

  private unlink(item: T): void {
    const { previous, next } = item;
    if (previous === undefined) this.oldest = next;
    else previous.next = next;
    if (next === undefined) this.youngest = previous;
    else next.previous = previous;
    item.previous = item.next = undefined;
  }

  private isOfAge(item: T): boolean {
    return this.clock.now() - item.startedAt >= this.age;
  }

  private sweepFor(oldest: T): void {
    const delay = oldest.startedAt + this.age + SPREAD - this.clock.now();
    this.timer = this.clock.setTimeout(this.sweep, delay);
    this.timer.unref();
  }

  private readonly sweep = (): void => {
    for (let item = this.oldest; item !== undefined && this.isOfAge(item); item = this.oldest) {
      this.unlink(item);
      item.stage = 'lasting';
      for (const observer of this.observers) observer.onLasting(item);
    }
    this.timer = undefined;
    const { oldest } = this;
    if (oldest === undefined) return;
    this.sweepFor(oldest);
    for (const observer of this.observers) observer.onBusy?.(oldest);
  };
}
