import { FirstFit } from '../util/first-fit.js';
import type { AttemptResult } from './results.js';
import { ASLEEP, type Queued, WaitQueue } from './wait-queue.js';

const SPARE_CAPACITY = 16;
// Beyond this many sizes, only the smallest is sure of a place.
const MOST_PLACES = 8;

/**
 * Waiters that each want some number of permits. Every answer says how many are free, and those that
 * fit then attempt, in order. So a large request holds up no small one, and none is asked in vain.
 */
export class SizedQueue extends WaitQueue {
  private free = 0;
  /** What the attempts that are out ask for. */
  private asked = 0;
  /** The sleepers. Built when it is first needed, and again after it has filled up. */
  private bySize: FirstFit<Queued> | undefined = undefined;
  private contenders: Queued[] = [];

  override wantsPlace(waiter: Queued): boolean {
    return super.wantsPlace(waiter) || this.contenders.includes(waiter);
  }

  override join(waiter: Queued): void {
    if (this.bySize?.isFull) this.bySize = undefined;
    this.bySize?.push(waiter, waiter.size);
    super.join(waiter);
    this.attemptThoseThatFit();
    if (this.attemptsOut === 0 && this.isInLine) this.takePlaces();
  }

  override onRefused(waiter: Queued, result: AttemptResult): void {
    this.free = result.room;
    this.attemptThoseThatFit(waiter.size);
    if (result.hadLostPlace) this.refreshPlaces();
    super.onRefused(waiter, result);
  }

  override wake(): void {
    super.wake();
    this.refreshPlaces();
  }

  override onOutage(waiter: Queued): void {
    this.free = 0;
    super.onOutage(waiter);
  }

  protected override fillRoom(room: number): void {
    this.free = room;
    this.attemptThoseThatFit();
    this.attemptIfDue(false);
  }

  /** The first to fit, whatever is freed, is a waiter that is smaller than all before it. */
  protected override takePlaces(): void {
    const index = this.index();
    this.contenders = [];
    for (let next = index.first(Number.MAX_SAFE_INTEGER); next !== undefined;) {
      const isLast = this.contenders.push(next) >= MOST_PLACES - 1;
      next = index.first(isLast ? Math.min(index.leastSize, next.size - 1) : next.size - 1);
    }
    for (const waiter of this.contenders) if (!waiter.hasPlace) this.attemptIfAsleep(waiter);
  }

  protected override launch(waiter: Queued): Queued {
    this.asked += waiter.size;
    this.bySize?.resize(waiter, Infinity);
    return super.launch(waiter);
  }

  protected override endAttempt(waiter: Queued): boolean {
    if (!super.endAttempt(waiter)) return false;
    this.asked -= waiter.size;
    this.bySize?.resize(waiter, waiter.size);
    return true;
  }

  protected override remove(waiter: Queued): boolean {
    this.bySize?.delete(waiter);
    return super.remove(waiter);
  }

  /** A failover or a pause can cost any of the places, and only a waiter's own attempt restores it. */
  private refreshPlaces(): void {
    for (const waiter of this.placed?.values() ?? []) this.attemptIfAsleep(waiter);
  }

  /** `refused` is the size of an attempt that is still counted as out, but has taken nothing. */
  private attemptThoseThatFit(refused = 0): void {
    while (this.free > this.asked - refused && this.hasSleepers) {
      const waiter = this.index().first(this.free - this.asked + refused);
      if (waiter === undefined) return;
      this.launch(waiter).attempt();
    }
  }

  private index(): FirstFit<Queued> {
    if (this.bySize !== undefined) return this.bySize;
    this.bySize = new FirstFit<Queued>(2 * this.waiters.size + SPARE_CAPACITY);
    for (const waiter of this.waiters.toArray()) {
      this.bySize.push(waiter, waiter.wakeUpsSeen === ASLEEP ? waiter.size : Infinity);
    }
    return this.bySize;
  }
}
