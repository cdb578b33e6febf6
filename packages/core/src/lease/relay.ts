import type { Watchdog } from '@leasehold/watchdog';
import { LeaseholdError } from '../api/errors.js';
import { detach } from '../context/context.js';
import type { Delivery, OnReply } from '../redis/transport/batch.js';
import type { Transport } from '../redis/transport/transport.js';
import type { Timed } from '../util/timers.js';
import type { HandOverPolicy } from '../line/hand-over-policy.js';
import { RELEASED, type ReleaseResult } from '../line/results.js';
import { mayStartUnasked } from '../line/whole-lease.js';
import type { Ending, HeldLease, OnSettled, RelayView } from './held-lease.js';
import { type Demand, type Leased, meansGone } from './leased.js';

// Bounds how long successors can go on starting under a lock that was forced open.
const FRESH = 50;
// A release waits this long at most behind an earlier swap, which may never be answered.
const LONGEST_DELAY = 25;

// A swap costs this process more than a turn that is shorter than this.
const BRISK = 0.2;
const GATHERING = 1;

const GONE: ReleaseResult = { wasHeld: false, receivers: 0 };

/** What a relay needs of whoever keeps its leases. */
export interface RelayParts {
  readonly watchdog: Watchdog<HeldLease>;
  readonly transport: Transport;
  lose(lease: HeldLease, ending: Ending): void;
}

/**
 * A run of local holders, each of whom starts as the last releases. Redis has the lock in the name
 * of one of them throughout, and a swap that follows behind moves it to the latest. A successor
 * inherits the deadline, which must be a whole watchdog term, and a releaser hears once Redis has
 * answered. A swap does not wait for replicas: one that lags has the lock in an earlier name of ours.
 */
export class Relay implements RelayView {
  streakEnd: number;
  /** The owners of which Redis has one, unless the lock is gone. */
  private owners: string[];
  /** The latest holder that is among them. */
  private named: HeldLease;
  private sentAt: number;
  private term: number;
  private freshAt: number;
  /** The releasers who have not heard, and how many of them the latest swap speaks for. */
  private releasers: OnReply<ReleaseResult>[] = [];
  private covered = 0;
  private waiting: OnSettled[] = [];
  /** Counts swaps, since only the latest one's answer says anything of the present. */
  private swaps = 0;
  private isSwapping = false;
  private isReleased = false;
  private isBrisk = false;
  private delay: Timed | undefined = undefined;
  private policy: HandOverPolicy | undefined = undefined;

  constructor(
    private readonly keeper: RelayParts,
    public holder: HeldLease,
  ) {
    const { owner, sentAt, term, freshAt, streakEnd } = holder.grant;
    this.owners = [owner];
    this.named = holder;
    this.sentAt = sentAt;
    this.term = term;
    this.freshAt = freshAt;
    this.streakEnd = streakEnd;
  }

  /** What a release must name, to free the lock whichever swaps have run. */
  get holders(): string {
    const { owners, holder, named } = this;
    const text = owners.length === 1 ? (owners[0] as string) : owners.join(' ');
    return holder === named ? text : `${text} ${holder.owner}`;
  }

  /** Starts the next local waiter in the holder's place, if that is safe. */
  pass(policy: HandOverPolicy, onRelease: OnReply<ReleaseResult>): boolean {
    const { watchdog, transport } = this.keeper;
    const now = watchdog.clock.leaseNow();
    const term = watchdog.duration;
    const isSafe =
      now - this.freshAt < FRESH &&
      this.term >= term &&
      mayStartUnasked(now - this.sentAt, term) &&
      this.waiting.length === 0 &&
      transport.connection.reconnects.isSettledSince(this.freshAt);
    this.streakEnd ||= policy.newStreakEnd();
    const successor = isSafe ? policy.successorWithin(this.streakEnd) : undefined;
    if (successor === undefined) return false;

    const { sentAt, freshAt, streakEnd } = this;
    const { owner } = successor;
    const grant = { owner, value: 0, sentAt, term, freshAt, streakEnd, relay: this };
    this.policy = policy;
    this.releasers.push(transport.limited(this.holder.primitive.name, onRelease));
    detach(() => successor.accept(grant));
    return true;
  }

  /** The successor has its lease. */
  onHeld(holder: HeldLease): void {
    const turn = holder.startedAt - this.holder.startedAt;
    // Under fake timers no time passes, and nothing may wait for any.
    this.isBrisk = turn > 0 && turn < BRISK;
    this.holder = holder;
    if (!this.isSwapping) this.swapWhenDue();
    else this.swapWithin(LONGEST_DELAY);
  }

  whenSettled(proceed: OnSettled): void {
    if (this.isSettled || this.isOver) return proceed();
    this.waiting.push(proceed);
    if (!this.isSwapping) this.swap();
  }

  /** The last holder is releasing. Returns what to call with that result, which is everybody's. */
  end(onRelease: OnReply<ReleaseResult>): OnReply<ReleaseResult> {
    const releasers = [...this.releasers.splice(0), onRelease];
    const waiting = this.waiting.splice(0);
    this.isReleased = true;
    this.supersede();
    return (result, delivery) => {
      for (const releaser of releasers) releaser(result, delivery);
      for (const proceed of waiting) proceed();
    };
  }

  private get timers() {
    return this.keeper.transport.connection.timers;
  }

  get isSettled(): boolean {
    return this.owners.length === 1 && this.named === this.holder;
  }

  private get isOver(): boolean {
    return this.isReleased || this.holder.ending !== undefined;
  }

  private supersede(): number {
    if (this.delay !== undefined) this.timers.cancel(this.delay);
    this.delay = undefined;
    return ++this.swaps;
  }

  /** While turns fly by and there are waiters to spare, one swap can speak for many releases. */
  private swapWhenDue(): void {
    const hasSpare = (this.policy?.backlog ?? 0) > this.releasers.length;
    if (this.isBrisk && hasSpare && this.waiting.length === 0) this.swapWithin(GATHERING);
    else this.swap();
  }

  private swapWithin(delay: number): void {
    this.delay ??= this.timers.after(delay, () => this.swap());
  }

  private swap(): void {
    const { keeper, holder } = this;
    const { owner } = holder;
    // It would renew a lease that has ended, which is worth it only to finish a release.
    if (this.isOver && this.releasers.length === 0) return;
    const swap = this.supersede();
    const former = this.owners.filter((each) => each !== owner);
    const primitive = holder.primitive as Required<Leased>;
    const isInLine = this.policy?.isInLine ?? false;
    const operation = primitive.swap(former.join(' '), owner, keeper.watchdog.duration, isInLine);
    this.owners = [...former, owner];
    this.named = holder;
    this.covered = this.releasers.length;
    this.isSwapping = true;
    keeper.transport.send(operation, (result, delivery) => {
      if (swap !== this.swaps) return;
      this.supersede();
      this.isSwapping = false;
      if (result instanceof LeaseholdError && !meansGone(result)) this.onFailed(result, delivery);
      else if (result instanceof LeaseholdError || result === 'gone') this.onGone(delivery);
      else this.onSwapped(owner, result, delivery);
    });
  }

  private onSwapped(owner: string, demand: Demand, delivery: Delivery): void {
    const { watchdog } = this.keeper;
    const { holder } = this;
    this.owners = [owner];
    this.sentAt = this.freshAt = delivery.sentAt;
    this.term = watchdog.duration;
    if (demand === 'none') this.streakEnd = 0;
    else if (demand === 'urgent') this.streakEnd = this.timers.now();
    watchdog.confirm(holder, delivery.sentAt, watchdog.duration);

    const answered = this.releasers.splice(0, this.covered);
    const isLast = this.isSettled || (this.isOver && this.releasers.length === 0);
    const waiting = isLast ? this.waiting.splice(0) : [];
    if (!isLast) this.swapWhenDue();
    for (const proceed of waiting) proceed();
    for (const releaser of answered) releaser(RELEASED, delivery);
  }

  private onGone({ sentAt }: Delivery): void {
    // A swap's second copy finds the first's work, so this is no trick of a resend.
    const delivery = { sentAt, mayHaveBeenResent: false, isInDoubt: false };
    const [releasers, waiting] = [this.releasers.splice(0), this.waiting.splice(0)];
    // The lease has ended here first, and its own release may be what the swap has met.
    const result = this.isOver ? RELEASED : GONE;
    this.owners = [this.holder.owner];
    this.named = this.holder;
    this.freshAt = -Infinity;
    this.keeper.lose(this.holder, { reason: 'gone' });
    for (const proceed of waiting) proceed();
    for (const releaser of releasers) releaser(result, delivery);
  }

  /** The holder goes on until the deadline that it has, and its renewals try the swap again. */
  private onFailed(error: LeaseholdError, delivery: Delivery): void {
    const [releasers, waiting] = [this.releasers.splice(0), this.waiting.splice(0)];
    this.freshAt = -Infinity;
    this.keeper.watchdog.renewNow(this.holder);
    for (const proceed of waiting) proceed(error);
    for (const releaser of releasers) releaser(error, delivery);
  }
}
