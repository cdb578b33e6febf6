import { type Clock, systemClock } from './clock.js';
import { type Cover, type Lease, type Loss, type Renewal, trustedUntil } from './lease.js';
import { Scheduler } from './scheduler.js';

export interface WatchdogOptions {
  /** How long each renewal asks for, by default. Renewals come every third of it. */
  duration: number;
  clock?: Clock;
}

// Renewal times are rounded down to this fraction of the duration, so that they fall together.
const ROUNDS_PER_DURATION = 24;
const FIRST_RETRY_PAUSE = 10;
const LONGEST_RETRY_PAUSE = 500;

function wantsRenewals(lease: Lease): boolean {
  return lease.renewed || lease.reasserted;
}

function nextRound({ term }: Lease, sentAt: number): number {
  const round = term / ROUNDS_PER_DURATION;
  return Math.floor((sentAt + term / 3) / round) * round;
}

/** Tells each lease when it runs out, and renews those that ask for it, many in one tick. */
export class Watchdog<L extends Lease = Lease> {
  readonly duration: number;
  readonly clock: Clock;
  private readonly scheduler: Scheduler<L>;
  private due: L[] = [];

  constructor({ duration, clock = systemClock }: WatchdogOptions) {
    this.duration = duration;
    this.clock = clock;
    this.scheduler = new Scheduler({
      now: () => clock.leaseNow(),
      ring: (lease) => this.ring(lease),
      keepsAlive: false,
      clock,
    });
  }

  /** Every watched lease, in a list that changes as they come and go. */
  get leases(): readonly L[] {
    return this.scheduler.alarms;
  }

  /** Starts to watch a lease that a request sent at `sentAt` won for `duration`. */
  watch(lease: L, sentAt: number, duration: number, renewed: boolean): void {
    lease.watched = true;
    lease.term = this.duration;
    lease.renewed = renewed;
    this.record(lease, sentAt, duration);
  }

  /** Notes that the lease was made to last at least `duration`. False if that came too late. */
  confirm(lease: L, sentAt: number, duration: number): boolean {
    if (!this.check(lease)) return false;
    this.record(lease, sentAt, duration);
    return true;
  }

  /** Turns renewal on or off. */
  setRenewed(lease: L, renewed: boolean, term = this.duration): void {
    lease.renewed = renewed;
    lease.term = term;
    if (lease.watched) this.schedule(lease);
  }

  /** Brings the next renewal forward. */
  renewNow(lease: L): void {
    lease.renewAt = this.clock.leaseNow();
    if (lease.watched) this.schedule(lease);
  }

  /** Whether the lease is still valid by the clock. If it has run out, `onLost` is called now. */
  check(lease: L): boolean {
    if (!lease.watched) return false;
    const { cover } = lease;
    if (cover !== undefined) this.catchUp(lease, cover);
    const now = this.clock.leaseNow();
    if (now >= lease.limit) this.lose(lease, { reason: 'limit' });
    else if (cover?.isGone) this.lose(lease, { reason: 'gone' });
    else if (now < lease.deadline) return true;
    else {
      const lateBy = now - lease.alarmAt;
      this.lose(lease, { reason: 'expired', lateBy, cause: lease.lastFailure });
    }
    return false;
  }

  /** Ends the cover that a lease has, if any, and gives it this one. */
  setCover(lease: L, cover: Cover | undefined): void {
    if (lease.cover !== undefined) this.catchUp(lease, lease.cover);
    lease.cover?.end();
    lease.cover = cover;
  }

  /** Sets when a lease ends, however often it is renewed. */
  setLimit(lease: L, limit: number): void {
    lease.limit = limit;
    if (lease.watched) this.schedule(lease);
  }

  /** Stops watching and renewing, without calling `onLost`. */
  forget(lease: L): void {
    lease.watched = false;
    this.scheduler.cancel(lease);
    if (lease.cover !== undefined) this.setCover(lease, undefined);
  }

  /** Forgets every lease and leaves no timer. */
  close(): void {
    for (const lease of this.leases) lease.watched = false;
    this.scheduler.clear();
  }

  private lose(lease: L, loss: Loss): void {
    this.forget(lease);
    lease.onLost(loss);
  }

  private catchUp(lease: L, { renewedAt }: Cover): void {
    if (renewedAt < lease.staleBefore) return;
    lease.deadline = Math.max(lease.deadline, trustedUntil(renewedAt, this.duration));
  }

  private record(lease: L, sentAt: number, duration: number): void {
    const deadline = trustedUntil(sentAt, duration);
    if (sentAt >= lease.staleBefore) lease.deadline = Math.max(lease.deadline, deadline);
    if (duration >= lease.term) {
      lease.renewAt = nextRound(lease, sentAt);
    } else if (lease.renewAt === Infinity) {
      lease.renewAt = sentAt + duration / 3;
    }
    this.schedule(lease);
  }

  private schedule(lease: L): void {
    const renews = wantsRenewals(lease) && !lease.renewing;
    const end = Math.min(lease.deadline, lease.limit);
    this.scheduler.set(lease, renews ? Math.min(lease.renewAt, end) : end);
  }

  private ring(lease: L): void {
    if (!this.check(lease)) return;
    if (wantsRenewals(lease) && !lease.renewing) {
      lease.renewing = true;
      if (this.due.push(lease) === 1) void Promise.resolve().then(() => this.renewDue());
    }
    this.schedule(lease);
  }

  private renewDue(): void {
    const { due } = this;
    this.due = [];
    for (const lease of due) {
      const { term } = lease;
      const report = (renewal?: Renewal): void => this.conclude(lease, term, renewal);
      try {
        if (wantsRenewals(lease) && this.check(lease)) lease.renew(term, term / 3, report);
        else report();
      } catch (error) {
        report({ outcome: 'failed', error });
      }
    }
  }

  private conclude(lease: L, term: number, renewal: Renewal | undefined): void {
    lease.renewing = false;
    if (!lease.watched) return;
    if (renewal?.outcome === 'failed') return this.retryLater(lease, renewal.error);
    lease.lastFailure = undefined;
    lease.failures = 0;
    if (renewal?.outcome === 'gone') return this.lose(lease, { reason: 'gone' });
    if (renewal?.outcome === 'renewed') return void this.confirm(lease, renewal.sentAt, term);
    if (renewal?.outcome === 'reasserted') lease.renewAt = nextRound(lease, renewal.sentAt);
    this.schedule(lease);
  }

  /** Each lease has its own back-off, so that one that keeps failing delays no other. */
  private retryLater(lease: L, failure: unknown): void {
    const longest = Math.min(LONGEST_RETRY_PAUSE, lease.term / ROUNDS_PER_DURATION);
    const pause = Math.min(FIRST_RETRY_PAUSE * 2 ** ++lease.failures, longest);
    lease.lastFailure = failure;
    // Round to a multiple of the pause, so that leases which failed together are retried together.
    lease.renewAt = Math.round(this.clock.leaseNow() / pause + 1) * pause;
    this.schedule(lease);
  }
}
