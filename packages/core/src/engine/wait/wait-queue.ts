import type { ChannelListener } from '@leasehold/pubsub';
import type { Failure } from '../../driver.js';
import type { KeyText } from '../../protocol/keys.js';
import type { OnReply } from '../../transport/batch.js';
import type { Subscriptions } from '../../transport/subscriptions.js';
import type { Abortable } from '../../util/abort-watch.js';
import type { ChurnMap } from '../../util/churn-map.js';
import { type Linked, List } from '../../util/list.js';
import { Timed, type Timers } from '../../util/timers.js';
import type { HandOverPolicy, Heirs } from './hand-over-policy.js';
import type { Attempt, AttemptResult, ReleaseResult, Waitable } from './waitable.js';

const FIRST_POLL_PAUSE = 2;
const LONGEST_POLL_PAUSE = 128;
// Longer than a healthy subscription takes, so that only a broken subscriber leads to polling.
const FIRST_DEAF_PAUSE = 200;

/** A waiter, as its queue steers it. */
export interface Sleeper extends Linked<Sleeper>, Attempt, Abortable {
  /** The queue's count of wake-ups when it launched the current attempt; -1 while asleep. */
  wakeUpsSeen: number;
  attempt(): void;
  /** Attempts in the same request as `holder`'s release, whose half of the result goes to `onRelease`. */
  takeOver(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): void;
}

/**
 * This client's waiters for one thing, in arrival order, and the one loop that wakes them: attempt,
 * subscribe, attempt again, then sleep until a message or the holder's TTL. While there are
 * waiters, either an attempt is out or the alarm is set.
 */
export class WaitQueue extends Timed implements ChannelListener, Heirs {
  policy: HandOverPolicy | undefined = undefined;
  private readonly waiters = new List<Sleeper>();
  /** The waiters with an attempt out. */
  private attemptsOut = 0;
  /** Everyone up to this waiter has an attempt out, so the search for a sleeper starts after it. */
  private awakeUpTo: Sleeper | undefined = undefined;
  /** An answer is out of date if this changed while its attempt was out. */
  private wakeUps = 0;
  private fruitlessTries = 0;
  private channels: string[] | undefined = undefined;
  /** Set once it has wanted a channel where there is no pub/sub. */
  private lacksChannels = false;
  /** A wake-up that was put off, which no later refusal may put off further. */
  private wakeBy = Infinity;

  private readonly key: string | undefined;

  constructor(
    private readonly timers: Timers,
    private readonly subscriptions: Subscriptions,
    readonly target: Waitable,
    /** Where later waiters find it, for as long as it has any. */
    private readonly directory: ChurnMap<string, WaitQueue>,
  ) {
    super();
    this.key = target.queue;
    if (this.key !== undefined) directory.set(this.key, this);
  }

  get polls(): boolean {
    return this.target.polls || this.lacksChannels;
  }

  join(waiter: Sleeper): void {
    const nobodyAsleep = this.waiters.size === this.attemptsOut;
    this.waiters.push(waiter);
    if (nobodyAsleep && (this.attemptsOut === 0 || this.target.shared))
      this.launch(waiter).attempt();
  }

  /** A waiter went without a grant. If it was speaking for the others, the next takes over. */
  leave(waiter: Sleeper, areAllLeaving: boolean): void {
    const keptPlaceForAll = this.waiters.first === waiter && this.target.withdraw !== undefined;
    const wasAttempting = this.land(waiter);
    if (!this.remove(waiter) || areAllLeaving) return;
    if (wasAttempting || keptPlaceForAll) this.wake();
  }

  onGranted(waiter: Sleeper, result: AttemptResult): void {
    const outOfDate = waiter.wakeUpsSeen !== this.wakeUps;
    this.land(waiter);
    if (!this.remove(waiter)) return;
    this.fruitlessTries = 0;
    this.policy?.onGranted();
    if (!this.target.shared) return this.sleep(waiter, result, waiter.ttl + 1, outOfDate);
    if (result.room > 0) this.attemptNext(result.room - this.attemptsOut);
    else this.sleep(waiter, result, result.retryIn, outOfDate);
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
    const { subscriptions } = this;
    const channel = this.channels?.[0];
    if (channel === undefined || !subscriptions.isLive(channel)) return receivers;
    return receivers + subscriptions.listenerCount(channel) - 2;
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
    const error = this.subscriptions.errorForRefusal(this.target.name, refusal as Failure);
    if (error === undefined) this.wake();
    else this.failAll(error);
  }

  wakeWithin(delay: number): void {
    if (this.waiters.size === 0) return;
    this.wakeBy = this.timers.now() + delay;
    this.wakeIn(delay);
  }

  wake(): void {
    this.wakeUps++;
    this.wakeBy = Infinity;
    if (this.attemptsOut === 0 || this.target.shared) this.attemptNext(1);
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
    const missedMessages = this.listenTo(this.target.channels(waiter.ticket, result));
    if (outOfDate || missedMessages) {
      if (this.attemptsOut === 0) this.attemptNext(1);
      else this.wakeUps += missedMessages ? 1 : 0;
      return;
    }
    let pause = Infinity;
    if (this.polls) {
      pause = this.timers.backOff(this.fruitlessTries++, FIRST_POLL_PAUSE, LONGEST_POLL_PAUSE);
    } else if (!this.isListening) {
      pause = this.timers.backOff(this.fruitlessTries++, FIRST_DEAF_PAUSE);
    }
    this.wakeIn(Math.min(longest, pause));
  }

  /** Returns whether a channel was live already, so that no confirmation will prompt an attempt. */
  private listenTo(wanted: readonly KeyText[]): boolean {
    const { subscriptions } = this;
    const channels = (this.channels ??= []);
    let joinedLive = false;
    this.lacksChannels = wanted.length > 0 && !subscriptions.areOnOffer;
    if (this.lacksChannels) return false;
    for (const channel of wanted.map(String)) {
      if (channels.includes(channel)) continue;
      channels.push(channel);
      subscriptions.subscribe(channel, this);
      joinedLive ||= subscriptions.isLive(channel);
    }
    return joinedLive;
  }

  private get isListening(): boolean {
    return this.channels?.every((channel) => this.subscriptions.isLive(channel)) ?? false;
  }

  private wakeIn(delay: number): void {
    this.timers.set(this, Math.min(this.timers.now() + delay, this.wakeBy));
  }

  private launch(waiter: Sleeper): Sleeper {
    this.attemptsOut++;
    waiter.wakeUpsSeen = this.wakeUps;
    return waiter;
  }

  /** Returns whether the waiter had an attempt out. */
  private land(waiter: Sleeper): boolean {
    if (waiter.wakeUpsSeen < 0) return false;
    waiter.wakeUpsSeen = -1;
    this.attemptsOut--;
    return true;
  }

  /** Returns whether anyone is left. The last one out takes the queue down. */
  private remove(waiter: Sleeper): boolean {
    if (this.awakeUpTo === waiter) this.awakeUpTo = waiter.previous;
    this.waiters.remove(waiter);
    if (this.waiters.size > 0) return true;
    if (this.key !== undefined) this.directory.delete(this.key);
    this.timers.cancel(this);
    for (const channel of this.channels ?? []) this.subscriptions.unsubscribe(channel, this);
    return false;
  }
}
