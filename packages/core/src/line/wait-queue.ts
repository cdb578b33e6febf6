import type { Failure } from '../redis/driver.js';
import type { OnReply } from '../redis/transport/batch.js';
import type { Subscriptions } from '../redis/transport/subscriptions.js';
import type { Abortable } from '../util/abort-watch.js';
import type { ChurnMap } from '../util/churn-map.js';
import { type Linked, List } from '../util/list.js';
import { Timed, type Timers } from '../util/timers.js';
import type { HandOverPolicy, Successor, Successors } from './hand-over-policy.js';
import type { LineSubscription, Listener } from './line-subscription.js';
import type { Memberships } from './memberships.js';
import type { AttemptResult, ReleaseResult } from './results.js';
import type { Resource } from './resource.js';

const FIRST_POLL_PAUSE = 2;
const LONGEST_POLL_PAUSE = 128;
// Longer than a healthy subscription takes, so that only a broken subscriber leads to polling.
const FIRST_PAUSE_UNSUBSCRIBED = 200;
export const ASLEEP = -1;

/** A waiter, as its queue steers it. */
export interface Queued extends Linked<Queued>, Abortable, Successor {
  /** The queue's count of wake-ups when it launched the current attempt, or ASLEEP. */
  wakeUpsSeen: number;
  /** Whether it must attempt again as soon as the attempt that is out has been refused. */
  isDue: boolean;
  /** Where in the line it belongs, by Redis's clock, or 0 for the back. */
  arrival: number;
  readonly ttl: number;
  readonly size: number;
  /** Whether Redis may have a place for it. */
  readonly hasPlace: boolean;
  readonly mayStartAtOnce: boolean;
  /** With `follows`, it only takes a place. */
  attempt(follows?: boolean): void;
  /** A release has made it the owner for `lease`. False if it must claim that with an attempt. */
  onGrantedDirectly(lease: number): boolean;
  /** Attempts in the same request as `holder`'s release, whose half of the result goes to `onRelease`. */
  takeOver(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): void;
}

/** What a client's queues share. */
export interface QueueParts {
  readonly timers: Timers;
  readonly subscriptions: Subscriptions;
  readonly memberships: Memberships;
  /** Where later waiters find a queue, for as long as it has any. */
  readonly queues: ChurnMap<string, WaitQueue>;
}

/**
 * This client's waiters for one thing, in arrival order, and the one loop that wakes them: attempt,
 * subscribe, attempt again, then sleep until a message or the holder's TTL. While there are
 * waiters, either an attempt is out or the alarm is set. Only the first has a place in the line.
 */
export class WaitQueue extends Timed implements Listener, Successors {
  policy: HandOverPolicy | undefined = undefined;
  subscription: LineSubscription | undefined;
  /** Whether its first attempt must let those go first who heard this client's last release. */
  yields: boolean;
  /** The waiters that Redis may have a place for, by its name. */
  placed: Map<string, Queued> | undefined = undefined;
  protected readonly waiters = new List<Queued>();
  protected attemptsOut = 0;
  /** Everyone up to this waiter has an attempt out, so the search for a sleeper starts after it. */
  private awakeUpTo: Queued | undefined = undefined;
  /** An answer is out of date if this changed while its attempt was out. */
  private wakeUps = 0;
  private fruitlessTries = 0;
  private hasSlept = false;
  /** A wake-up that was put off, which no later refusal may put off further. */
  private wakeBy = Infinity;
  private readonly key: string | undefined;

  constructor(
    private readonly parts: QueueParts,
    readonly resource: Resource,
  ) {
    super();
    this.key = resource.queue;
    if (this.key !== undefined) parts.queues.set(this.key, this);
    this.yields = resource.line !== undefined && parts.memberships.mustYield(this.key);
    this.subscription = parts.memberships.find(this.key);
    if (this.subscription !== undefined) this.subscription.listener = this;
  }

  get polls(): boolean {
    return this.resource.polls || !this.parts.subscriptions.areAvailable;
  }

  get length(): number {
    return this.waiters.size;
  }

  /** Whether its waiters take places. In a loose line, one that did not listen would be dropped. */
  get isInLine(): boolean {
    return this.subscription?.isMember || this.resource.line?.options.isStrict === true;
  }

  get successor(): Successor | undefined {
    const { first } = this.waiters;
    return this.attemptsOut === 0 && first?.mayStartAtOnce && !first.hasPlace ? first : undefined;
  }

  /** Whether a waiter is one of those that have a place, while the queue is in line. */
  wantsPlace(waiter: Queued): boolean {
    return this.waiters.first === waiter;
  }

  join(waiter: Queued): void {
    const nobodyAsleep = !this.hasSleepers;
    this.waiters.push(waiter);
    if (nobodyAsleep && (this.attemptsOut === 0 || this.resource.shared))
      this.launch(waiter).attempt();
  }

  /** A waiter went without a grant. If it stood for the others, the next takes over, and its turn too. */
  leave(waiter: Queued, areAllLeaving: boolean): void {
    const { next } = waiter;
    if (this.waiters.first === waiter && next !== undefined) next.arrival ||= waiter.arrival;
    const wasAttempting = this.endAttempt(waiter);
    if (!this.remove(waiter) || areAllLeaving) return;
    if (wasAttempting || waiter.arrival > 0) this.wake();
  }

  /** There is no `result` for a waiter that has started without an attempt. */
  onGranted(waiter: Queued, term: number, result?: AttemptResult): void {
    const outOfDate = this.isOutOfDate(waiter);
    this.endAttempt(waiter);
    if (!this.remove(waiter)) return;
    this.fruitlessTries = 0;
    if (this.subscription?.isMember) this.wakeBy = Infinity;
    this.policy?.onGranted();
    if (this.resource.shared) return this.fillRoom(result?.room ?? 0, waiter);
    this.sleepBehindHolder(term, outOfDate);
  }

  onRefused(waiter: Queued, result: AttemptResult): void {
    const outOfDate = this.isOutOfDate(waiter);
    this.putToSleep(waiter);
    if (result.arrival < 0) this.subscription?.leaveLine();
    this.sleep(result.retryIn, outOfDate);
    if (waiter.isDue) this.attemptIfAsleep(waiter);
    if (this.attemptsOut === 0 && this.isInLine) this.takePlaces();
  }

  onOutage(waiter: Queued): void {
    this.putToSleep(waiter);
    this.wakeIn(this.timers.backOff(this.fruitlessTries++));
  }

  failAll(error: unknown): void {
    // From the back, so that nobody inherits the attempt.
    for (const waiter of this.waiters.toArray().reverse()) waiter.cancel(error);
  }

  handOverToNext(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): boolean {
    if (this.attemptsOut >= (this.resource.shared ? this.waiters.size : 1)) return false;
    this.launch(this.nextAsleep()).takeOver(holder, streakEnd, onRelease);
    return true;
  }

  /** A local holder has released to the line, where the first waiter must therefore be. */
  getInLine(): void {
    if (this.isInLine && !this.waiters.first?.hasPlace) this.wake();
  }

  onServed(placeName: string, lease: number): void {
    const waiter = this.placed?.get(placeName);
    // A place that has been given up is on its way out, with whatever it was granted.
    if (waiter === undefined) return;
    if (waiter.wakeUpsSeen !== ASLEEP) waiter.isDue = true;
    else if (!waiter.onGrantedDirectly(lease)) this.launch(waiter).attempt();
  }

  onRelease(): void {
    if (this.policy === undefined) this.wake();
    else this.policy.onRelease();
  }

  onAlarm(): void {
    this.wake();
  }

  onSubscriptionRefused(refusal: Error): void {
    const error = this.parts.subscriptions.errorForRefusal(this.resource.name, refusal as Failure);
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
    this.attemptIfDue(this.resource.shared);
  }

  protected get hasSleepers(): boolean {
    return this.waiters.size > this.attemptsOut;
  }

  /**
   * After a grant of something shared, as many attempt as there is room for. They have waited as long
   * as the one that was granted, and so share its turn. With no room, one attempts to get in line.
   */
  protected fillRoom(room: number, { arrival }: Queued): void {
    for (let left = room - this.attemptsOut; this.hasSleepers;) {
      const waiter = this.nextAsleep();
      if ((left -= waiter.size) < 0) break;
      waiter.arrival ||= arrival;
      this.launch(waiter).attempt();
    }
    this.attemptIfDue(false);
  }

  protected attemptIfDue(despiteOthers: boolean): void {
    if (!this.hasSleepers || (this.attemptsOut > 0 && !despiteOthers)) return;
    const waiter = this.nextAsleep();
    // A reader shares the first's turn. With its attempt out, it would be left out of `fillRoom`.
    if (this.resource.line?.options.order === 'client')
      waiter.arrival ||= (this.waiters.first as Queued).arrival;
    this.launch(waiter).attempt();
  }

  protected attemptIfAsleep(waiter: Queued | undefined): void {
    if (waiter?.wakeUpsSeen === ASLEEP) this.launch(waiter).attempt();
  }

  /** Has those attempt that should have a place and have none. */
  protected takePlaces(): void {
    const { first } = this.waiters;
    if (!first?.hasPlace) this.attemptIfAsleep(first);
  }

  /** The holder is one of this queue, whose release will reach it without a message. */
  protected sleepBehindHolder(term: number, outOfDate: boolean): void {
    // A hold can end without passing the lock on, and a poller would hear nothing of that.
    this.sleep(Math.min(term + 1, this.polls ? LONGEST_POLL_PAUSE : Infinity), outOfDate);
  }

  protected launch(waiter: Queued): Queued {
    this.attemptsOut++;
    waiter.wakeUpsSeen = this.wakeUps;
    waiter.isDue = false;
    return waiter;
  }

  /** Returns whether the waiter had an attempt out. */
  protected endAttempt(waiter: Queued): boolean {
    if (waiter.wakeUpsSeen === ASLEEP) return false;
    waiter.wakeUpsSeen = ASLEEP;
    this.attemptsOut--;
    return true;
  }

  protected putToSleep(waiter: Queued): void {
    this.endAttempt(waiter);
    this.awakeUpTo = undefined;
  }

  /** Returns whether anyone is left. The last one out takes the queue down. */
  protected remove(waiter: Queued): boolean {
    if (this.awakeUpTo === waiter) this.awakeUpTo = waiter.previous;
    this.waiters.remove(waiter);
    if (this.waiters.size > 0) return true;
    if (this.key !== undefined) this.parts.queues.delete(this.key);
    this.timers.cancel(this);
    this.subscription?.onIdle(this.hasSlept);
    return false;
  }

  private get timers(): Timers {
    return this.parts.timers;
  }

  private isOutOfDate({ wakeUpsSeen }: Queued): boolean {
    return wakeUpsSeen !== ASLEEP && wakeUpsSeen !== this.wakeUps;
  }

  /** The first waiter with no attempt out. There has to be one. */
  private nextAsleep(): Queued {
    let waiter = (this.awakeUpTo?.next ?? this.waiters.first) as Queued;
    while (waiter.wakeUpsSeen !== ASLEEP) waiter = waiter.next as Queued;
    this.awakeUpTo = waiter.previous;
    return waiter;
  }

  private sleep(longest: number, outOfDate: boolean): void {
    const missedMessages = this.listen();
    if (missedMessages) this.wakeUps++;
    if (outOfDate || missedMessages) return this.attemptIfDue(false);
    let pause = Infinity;
    if (this.polls) {
      pause = this.timers.backOff(this.fruitlessTries++, FIRST_POLL_PAUSE, LONGEST_POLL_PAUSE);
    } else if (!this.subscription?.isLive) {
      pause = this.timers.backOff(this.fruitlessTries++, FIRST_PAUSE_UNSUBSCRIBED);
    }
    this.wakeIn(Math.min(longest, pause));
  }

  /** Returns whether it has begun to hear at once, so that no confirmation will prompt an attempt. */
  private listen(): boolean {
    const { resource, parts } = this;
    const isFirstSleep = !this.hasSlept;
    this.hasSlept = true;
    if (!isFirstSleep || this.subscription !== undefined) return false;
    if (!parts.subscriptions.areAvailable || resource.channels().length === 0) return false;
    this.subscription = parts.memberships.subscribe(resource);
    this.subscription.listener = this;
    return this.subscription.isLive;
  }

  private wakeIn(delay: number): void {
    this.timers.set(this, Math.min(this.timers.now() + delay, this.wakeBy));
  }
}
