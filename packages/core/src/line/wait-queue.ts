import type { ChannelListener } from '@leasehold/pubsub';
import type { Failure } from '../redis/driver.js';
import type { OnReply } from '../redis/transport/batch.js';
import type { Subscriptions } from '../redis/transport/subscriptions.js';
import type { Transport } from '../redis/transport/transport.js';
import type { Abortable } from '../util/abort-watch.js';
import type { ChurnMap } from '../util/churn-map.js';
import { type Linked, List } from '../util/list.js';
import { Timed, type Timers } from '../util/timers.js';
import { Channels } from './channels.js';
import type { HandOverPolicy, Heir, Heirs } from './hand-over-policy.js';
import type { Seat, Seated, Seats } from './line-subscription.js';
import type { Attempt, AttemptResult, ReleaseResult, Waitable } from './waitable.js';

const FIRST_POLL_PAUSE = 2;
const LONGEST_POLL_PAUSE = 128;
// Longer than a healthy subscription takes, so that only a broken subscriber leads to polling.
const FIRST_DEAF_PAUSE = 200;

/** A waiter, as its queue steers it. */
export interface Sleeper extends Linked<Sleeper>, Attempt, Abortable, Heir {
  /** The queue's count of wake-ups when it launched the current attempt; -1 while asleep. */
  wakeUpsSeen: number;
  readonly size: number;
  /** Whether Redis may have a place for it. */
  readonly keepsPlace: boolean;
  readonly mayStartEarly: boolean;
  attempt(): void;
  /** A release has made it the owner for `lease`. False if it must claim that with an attempt. */
  onGrantedDirectly(lease: number): boolean;
  /** Attempts in the same request as `holder`'s release, whose half of the result goes to `onRelease`. */
  takeOver(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): void;
}

/** What a client's queues share. */
export interface QueueParts {
  readonly timers: Timers;
  readonly transport: Transport;
  readonly subscriptions: Subscriptions;
  readonly seats: Seats;
  /** Where later waiters find a queue, for as long as it has any. */
  readonly queues: ChurnMap<string, WaitQueue>;
}

/**
 * This client's waiters for one thing, in arrival order, and the one loop that wakes them: attempt,
 * subscribe, attempt again, then sleep until a message or the holder's TTL. While there are
 * waiters, either an attempt is out or the alarm is set.
 */
export class WaitQueue extends Timed implements ChannelListener, Heirs, Seated {
  policy: HandOverPolicy | undefined = undefined;
  seat: Seat | undefined;
  /** This client's place in line, which the next waiter keeps if the first gives up. */
  arrival = 0;
  /** Whether its first attempt must let those go first who heard this client's last release. */
  yields: boolean;
  protected readonly waiters = new List<Sleeper>();
  /** The waiters with an attempt out. */
  private attemptsOut = 0;
  /** Everyone up to this waiter has an attempt out, so the search for a sleeper starts after it. */
  private awakeUpTo: Sleeper | undefined = undefined;
  /** An answer is out of date if this changed while its attempt was out. */
  private wakeUps = 0;
  private fruitlessTries = 0;
  private channels: Channels | undefined = undefined;
  private hasSlept = false;
  /** A wake-up that was put off, which no later refusal may put off further. */
  private wakeBy = Infinity;

  private readonly key: string | undefined;

  constructor(
    protected readonly parts: QueueParts,
    readonly target: Waitable,
  ) {
    super();
    this.key = target.queue;
    if (this.key !== undefined) parts.queues.set(this.key, this);
    this.seat = parts.seats.find(this.key);
    this.yields = parts.seats.takeDebt(this.key) && !this.seat?.isBroken;
    if (this.seat !== undefined) this.seat.waiters = this;
  }

  get polls(): boolean {
    return this.target.polls || !!this.channels?.areLacking;
  }

  get length(): number {
    return this.waiters.size;
  }

  get heir(): Heir | undefined {
    const { first } = this.waiters;
    return this.attemptsOut === 0 && first?.mayStartEarly && !first.keepsPlace ? first : undefined;
  }

  isFirst(waiter: Sleeper): boolean {
    return this.waiters.first === waiter;
  }

  join(waiter: Sleeper): void {
    const nobodyAsleep = !this.hasSleepers;
    this.waiters.push(waiter);
    if (nobodyAsleep && (this.attemptsOut === 0 || this.target.shared))
      this.launch(waiter).attempt();
  }

  /** A waiter went without a grant. If it was speaking for the others, the next takes over. */
  leave(waiter: Sleeper, areAllLeaving: boolean): void {
    const keptPlaceForAll = this.isFirst(waiter) && (waiter.keepsPlace || !!this.target.withdraw);
    const wasAttempting = this.land(waiter);
    if (!this.remove(waiter) || areAllLeaving) return;
    if (wasAttempting || keptPlaceForAll) this.wake();
  }

  onGranted(waiter: Sleeper, result: AttemptResult): void {
    const outOfDate = waiter.wakeUpsSeen !== this.wakeUps;
    this.land(waiter);
    if (!this.remove(waiter)) return;
    this.onTurnTaken();
    if (!this.target.shared) return this.sleepBehindHolder(waiter, waiter.ttl, result, outOfDate);
    if (!this.fillRoom(result)) this.sleep(waiter, result, result.retryIn, outOfDate);
  }

  /** A waiter has started without an attempt, under a lease of `term`. */
  onAccepted(waiter: Sleeper, term: number): void {
    if (!this.remove(waiter)) return;
    this.onTurnTaken();
    this.sleepBehindHolder(waiter, term);
  }

  onPlaced(arrival: number): void {
    if (arrival < 0) this.seat?.break();
    else this.arrival = arrival;
  }

  onRefused(waiter: Sleeper, result: AttemptResult): void {
    const outOfDate = waiter.wakeUpsSeen !== this.wakeUps;
    this.land(waiter);
    this.awakeUpTo = undefined;
    this.sleep(waiter, result, result.retryIn, outOfDate);
  }

  onOutage(waiter: Sleeper): void {
    this.land(waiter);
    this.awakeUpTo = undefined;
    this.wakeIn(this.timers.backOff(this.fruitlessTries++));
  }

  failAll(error: unknown): void {
    // From the back, so that nobody inherits the attempt.
    for (const waiter of this.waiters.toArray().reverse()) waiter.cancel(error);
  }

  passOn(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): boolean {
    if (this.attemptsOut >= (this.target.shared ? this.waiters.size : 1)) return false;
    this.launch(this.nextAsleep()).takeOver(holder, streakEnd, onRelease);
    return true;
  }

  othersAmong(receivers: number): number {
    return this.channels?.othersAmong(receivers) ?? receivers;
  }

  /** The lock has been released to the line, where the first waiter must therefore be. */
  getInLine(): void {
    if (!this.waiters.first?.keepsPlace) this.wake();
  }

  /** A local release in the open has just been sent. Its message will do for a wake-up. */
  followRelease(): void {}

  onTurn(owner: string, lease: number): void {
    const { first } = this.waiters;
    const isAsleep = first?.owner === owner && first.wakeUpsSeen < 0;
    if (!isAsleep || !first.onGrantedDirectly(lease)) this.wake();
  }

  onMessage(): void {
    if (this.policy === undefined) this.wake();
    else this.policy.onMessage();
  }

  onStatusChange(): void {
    this.wake();
  }

  onAlarm(): void {
    this.wake();
  }

  onSubscriptionRefused(refusal: Error): void {
    const error = this.parts.subscriptions.errorForRefusal(this.target.name, refusal as Failure);
    if (error === undefined) this.wake();
    else this.failAll(error);
  }

  wakeWithin(delay: number): void {
    if (this.waiters.size === 0) return;
    this.wakeBy = this.timers.now() + delay;
    this.wakeIn(delay);
  }

  wakeNoLaterThan(delay: number): void {
    this.wakeBy = Math.min(this.wakeBy, this.timers.now() + delay);
    if (this.heapIndex < 0 || this.wakeBy < this.alarmAt) this.timers.set(this, this.wakeBy);
  }

  wake(): void {
    this.wakeUps++;
    this.wakeBy = Infinity;
    this.attemptIfDue(this.target.shared);
  }

  protected get hasSleepers(): boolean {
    return this.waiters.size > this.attemptsOut;
  }

  /** After a grant of something shared. Returns whether the attempts that are out will do for now. */
  protected fillRoom({ room }: AttemptResult): boolean {
    this.attemptNext(room - this.attemptsOut);
    return room > 0;
  }

  protected attemptIfDue(despiteOthers: boolean): void {
    if (this.attemptsOut === 0 || despiteOthers) this.attemptNext(1);
  }

  /** The holder is one of this queue, whose release will reach it without a message. */
  protected sleepBehindHolder(
    holder: Sleeper,
    term: number,
    result?: AttemptResult,
    outOfDate = false,
  ): void {
    if (result !== undefined) return this.sleep(holder, result, term + 1, outOfDate);
    // A hold can end without passing the lock on, and a poller would hear nothing of that.
    this.wakeIn(Math.min(term + 1, this.polls ? LONGEST_POLL_PAUSE : Infinity));
  }

  private get timers(): Timers {
    return this.parts.timers;
  }

  private onTurnTaken(): void {
    this.fruitlessTries = this.arrival = 0;
    if (this.seat?.isLive) this.wakeBy = Infinity;
    this.policy?.onGranted();
  }

  private attemptNext(count: number): void {
    const asleep = this.waiters.size - this.attemptsOut;
    for (let left = Math.min(count, asleep); left > 0; left--)
      this.launch(this.nextAsleep()).attempt();
  }

  /** The first waiter with no attempt out, which the caller must launch. There has to be one. */
  private nextAsleep(): Sleeper {
    let waiter = (this.awakeUpTo?.next ?? this.waiters.first) as Sleeper;
    while (waiter.wakeUpsSeen >= 0) waiter = waiter.next as Sleeper;
    return (this.awakeUpTo = waiter);
  }

  private sleep(waiter: Sleeper, result: AttemptResult, longest: number, outOfDate: boolean): void {
    const missedMessages = this.listen(waiter, result);
    if (missedMessages) this.wakeUps++;
    if (outOfDate || missedMessages) return this.attemptIfDue(false);
    let pause = Infinity;
    if (this.polls) {
      pause = this.timers.backOff(this.fruitlessTries++, FIRST_POLL_PAUSE, LONGEST_POLL_PAUSE);
    } else if (!this.isListening) {
      pause = this.timers.backOff(this.fruitlessTries++, FIRST_DEAF_PAUSE);
    }
    this.wakeIn(Math.min(longest, pause));
  }

  /** Returns whether it can hear at once, so that no confirmation will prompt an attempt. */
  private listen({ ticket }: Sleeper, result: AttemptResult): boolean {
    const { target, parts } = this;
    const line = this.seat === undefined && !this.hasSlept ? target.line : undefined;
    this.hasSlept = true;
    if (line !== undefined) this.seat = parts.seats.open(this.key as string, line);
    const { seat } = this;
    if (seat === undefined || seat.isBroken) {
      this.channels ??= new Channels(parts.subscriptions, this, target.badge?.());
      return this.channels.add(target.channels(ticket, result));
    }
    seat.waiters = this;
    return line !== undefined && seat.isLive;
  }

  private get isListening(): boolean {
    return this.channels?.areLive ?? this.seat?.isLive ?? false;
  }

  private wakeIn(delay: number): void {
    this.timers.set(this, Math.min(this.timers.now() + delay, this.wakeBy));
  }

  protected launch(waiter: Sleeper): Sleeper {
    this.attemptsOut++;
    waiter.wakeUpsSeen = this.wakeUps;
    return waiter;
  }

  /** Returns whether the waiter had an attempt out. */
  protected land(waiter: Sleeper): boolean {
    if (waiter.wakeUpsSeen < 0) return false;
    waiter.wakeUpsSeen = -1;
    this.attemptsOut--;
    return true;
  }

  /** Returns whether anyone is left. The last one out takes the queue down. */
  protected remove(waiter: Sleeper): boolean {
    if (this.awakeUpTo === waiter) this.awakeUpTo = waiter.previous;
    this.waiters.remove(waiter);
    if (this.waiters.size > 0) return true;
    if (this.key !== undefined) this.parts.queues.delete(this.key);
    this.timers.cancel(this);
    this.channels?.close();
    if (this.seat !== undefined) this.seat.waiters = undefined;
    if (this.hasSlept) this.seat?.onContended();
    return false;
  }
}
