import type { ChannelListener } from '@leasehold/pubsub';
import type { Subscriptions } from '../redis/transport/subscriptions.js';
import { BackgroundTimer } from '../util/background-timer.js';
import type { Timers } from '../util/timers.js';
import type { Line, LineChannels } from './line.js';

// A caller that comes straight back should not have to subscribe again.
const LINGER = 1_000;
// Two releases in the open within this long are an outsider's. One may be a member's first.
const OUTSIDERS_STAY = 250;
// Beside a longer hold, the round trip that an early start saves counts for nothing.
const BRIEF_HOLD = 100;
// A debt is for a caller that comes straight back, so old ones can be dropped.
const MOST_DEBTS = 1_024;

/** The local waiters, as their seat steers them. */
export interface Seated {
  /** The lock may have been granted to `owner`, for `lease`. */
  onTurn(owner: string, lease: number): void;
  onMessage(): void;
  wake(): void;
  wakeNoLaterThan(delay: number): void;
}

/** A client's membership of one {@link Line}: what it hears there, for as long as that is contended. */
export class Seat {
  waiters: Seated | undefined = undefined;
  /** Whether all its channels are subscribed to, so that it can be granted the lock. */
  isLive = false;
  /** Set if Redis will not keep the line, or let us listen to it. */
  isBroken = false;
  /** Whether this client's latest hold was so short that the next is worth starting early. */
  holdsBriefly = false;
  private neededAt = 0;
  /** When the latest release in the open was heard, and the one before. */
  private openAt = -Infinity;
  private outsiderAt = -Infinity;
  private hasOutsiderNews = false;
  /** Whether the next message on the lock's channel is meant for outsiders. */
  private passesOver = false;
  private readonly ears: [string, ChannelListener][];
  private readonly expiry: BackgroundTimer;

  constructor(
    private readonly timers: Timers,
    private readonly subscriptions: Subscriptions,
    { lock, members, own, java }: LineChannels,
    private readonly onGone: () => void,
  ) {
    // In this order it is never counted as an outsider.
    this.ears = [
      [members, this.ear((delay) => this.onAnnouncement(Number(delay) || 0))],
      [own, this.ear((message) => this.onTurn(message))],
      [lock, this.ear(() => this.onRelease())],
    ];
    if (java !== undefined) this.ears.push([java, this.ear(() => this.waiters?.wake())]);
    for (const [channel, ear] of this.ears) subscriptions.subscribe(channel, ear);
    this.isLive = this.isSubscribed;
    this.expiry = new BackgroundTimer(timers.clock, () => this.expire());
    this.expiry.within(LINGER);
  }

  get hasOutsiders(): boolean {
    return this.timers.now() - this.outsiderAt < OUTSIDERS_STAY;
  }

  /** Whether an outsider has released since the last time that this was asked. */
  takeOutsiderNews(): boolean {
    const { hasOutsiderNews } = this;
    this.hasOutsiderNews = false;
    return hasOutsiderNews;
  }

  onContended(): void {
    this.neededAt = this.timers.now();
  }

  onHeldSince(startedAt: number): void {
    this.holdsBriefly = this.timers.now() - startedAt < BRIEF_HOLD;
  }

  /** Its waiters go on without it, and it stays only to say so. */
  break(): void {
    if (this.isBroken) return;
    this.isBroken = true;
    this.stopListening();
    this.waiters?.wake();
  }

  close(): void {
    this.stopListening();
    this.expiry.close();
    this.onGone();
  }

  private ear(onMessage: (message: string) => void): ChannelListener {
    return {
      onMessage,
      onStatusChange: () => this.onStatusChange(),
      onSubscriptionRefused: () => this.break(),
    };
  }

  private get isSubscribed(): boolean {
    return this.ears.every(([channel]) => this.subscriptions.isLive(channel));
  }

  private onStatusChange(): void {
    if (this.isLive === this.isSubscribed) return;
    this.isLive = !this.isLive;
    this.passesOver = false;
    if (this.subscriptions.areCounted) this.waiters?.wake();
    else this.break();
  }

  private onTurn(message: string): void {
    const [owner = '', lease] = message.split(' ');
    this.waiters?.onTurn(owner, Number(lease));
  }

  private onAnnouncement(delay: number): void {
    this.passesOver = this.isLive;
    this.hasOutsiderNews = false;
    if (delay > 0) this.waiters?.wakeNoLaterThan(delay);
    else this.waiters?.wake();
  }

  private onRelease(): void {
    if (this.passesOver) return void (this.passesOver = false);
    this.outsiderAt = this.openAt;
    this.openAt = this.neededAt = this.timers.now();
    this.hasOutsiderNews = true;
    this.waiters?.onMessage();
  }

  private expire(): void {
    const left = this.neededAt + LINGER - this.timers.now();
    if (left > 0 || this.waiters !== undefined) this.expiry.within(left > 0 ? left : LINGER);
    else this.close();
  }

  private stopListening(): void {
    this.isLive = false;
    for (const [channel, ear] of this.ears.toReversed())
      this.subscriptions.unsubscribe(channel, ear);
  }
}

/** A client's seats, by the name of their local queue. */
export class Seats {
  private readonly byQueue = new Map<string, Seat>();
  /** When each lock was released to others by a holder without a seat. */
  private readonly debts = new Map<string, number>();

  constructor(
    private readonly timers: Timers,
    private readonly subscriptions: Subscriptions,
  ) {}

  find(queue: string | undefined): Seat | undefined {
    return this.byQueue.size === 0 || queue === undefined ? undefined : this.byQueue.get(queue);
  }

  owe(queue: string): void {
    if (this.debts.size >= MOST_DEBTS) this.debts.clear();
    if (this.subscriptions.areCounted) this.debts.set(queue, this.timers.now());
  }

  /** Whether others are due first. A holder that is nearer to Redis would win every race with them. */
  takeDebt(queue: string | undefined): boolean {
    if (this.debts.size === 0 || queue === undefined) return false;
    const since = this.debts.get(queue) ?? -Infinity;
    this.debts.delete(queue);
    return this.timers.now() - since < LINGER;
  }

  /** Gives nothing where a release could not tell who is listening. */
  open(queue: string, line: Line): Seat | undefined {
    const { timers, subscriptions, byQueue } = this;
    if (!subscriptions.areCounted) return undefined;
    const seat = new Seat(timers, subscriptions, line.channels(), () => byQueue.delete(queue));
    byQueue.set(queue, seat);
    return seat;
  }

  close(): void {
    for (const seat of [...this.byQueue.values()]) seat.close();
  }
}
