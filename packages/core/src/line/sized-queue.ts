import { FirstFit } from '../util/first-fit.js';
import { type Sleeper, WaitQueue } from './wait-queue.js';
import type { AttemptResult } from './waitable.js';

const SPARE_PLACES = 16;

/**
 * Waiters that each want some number of permits. Every answer says how many are free, and those that
 * fit then attempt, in order. So a large request holds up no small one, and none is asked in vain.
 */
export class SizedQueue extends WaitQueue {
  private free = 0;
  private hasOutsiders = false;
  /** What the attempts that are out ask for. */
  private asked = 0;
  /** Built when it is first needed, and again after it has filled up. */
  private bySize: FirstFit<Sleeper> | undefined = undefined;

  override join(waiter: Sleeper): void {
    if (this.bySize?.isFull) this.bySize = undefined;
    this.bySize?.push(waiter, waiter.size);
    super.join(waiter);
    this.attemptThoseThatFit();
  }

  override leave(waiter: Sleeper, areAllLeaving: boolean): void {
    super.leave(waiter, areAllLeaving);
    const operation = this.waiters.size === 0 && this.target.leaveLine?.();
    // No retries: a place whose client does not come is dropped.
    if (operation) this.parts.transport.cleanUp(operation, 0);
  }

  override onRefused(waiter: Sleeper, result: AttemptResult): void {
    this.free = result.room;
    this.hasOutsiders ||= result.hasOutsiders === true;
    super.onRefused(waiter, result);
    this.attemptThoseThatFit();
  }

  /** An attempt right behind it beats outsiders to Redis, which then decides whose turn it is. */
  override followRelease(): void {
    if (this.hasOutsiders) this.wake();
  }

  override onOutage(waiter: Sleeper): void {
    this.free = 0;
    super.onOutage(waiter);
  }

  protected override fillRoom({ room, retryIn }: AttemptResult): boolean {
    this.free = room;
    if (this.attemptThoseThatFit()) return true;
    if (retryIn > 0) return false;
    // Only a refusal would say when a permit expires.
    this.attemptIfDue(false);
    return true;
  }

  protected override launch(waiter: Sleeper): Sleeper {
    this.asked += waiter.size;
    this.bySize?.resize(waiter, Infinity);
    return super.launch(waiter);
  }

  protected override land(waiter: Sleeper): boolean {
    if (!super.land(waiter)) return false;
    this.asked -= waiter.size;
    this.bySize?.resize(waiter, waiter.size);
    return true;
  }

  protected override remove(waiter: Sleeper): boolean {
    this.bySize?.delete(waiter);
    return super.remove(waiter);
  }

  /** Returns whether there were any. */
  private attemptThoseThatFit(): boolean {
    const before = this.asked;
    while (this.free > this.asked && this.hasSleepers) {
      const waiter = (this.bySize ??= this.index()).first(this.free - this.asked);
      if (waiter === undefined) break;
      this.launch(waiter).attempt();
    }
    return this.asked > before;
  }

  private index(): FirstFit<Sleeper> {
    const index = new FirstFit<Sleeper>(2 * this.waiters.size + SPARE_PLACES);
    for (const waiter of this.waiters.toArray()) {
      index.push(waiter, waiter.wakeUpsSeen < 0 ? waiter.size : Infinity);
    }
    return index;
  }
}
