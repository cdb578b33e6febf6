import type { ChannelListener } from '@leasehold/pubsub';
import type { Subscriptions } from '../redis/transport/subscriptions.js';
import { BackgroundTimer } from '../util/background-timer.js';
import type { Timers } from '../util/timers.js';
import type { Resource } from './resource.js';

/** For how long after a wait a name counts as contended, since its caller may come straight back. */
export const LINGER = 1_000;
// Two releases that serve no line within this long are an outsider's. One may be a member's first.
const OUTSIDERS_STAY = 250;
// Beside a longer hold, the round trip that a start without a claim saves counts for nothing.
const BRIEF_HOLD = 100;

/** The local waiters, as their subscription steers them. */
export interface Listener {
  /** A place has been granted `lease` directly, or with 0, has been told to attempt. */
  onServed(placeName: string, lease: number): void;
  /** The resource has been released by somebody who did not serve the line. */
  onRelease(): void;
  onSubscriptionRefused(refusal: Error): void;
  wake(): void;
  wakeNoLaterThan(delay: number): void;
}

type Subscribed = readonly [channel: string, handler: ChannelListener];

/** What one queue of waiters hears: the resource's releases and, as a member of its line, its turns. */
export class LineSubscription {
  listener: Listener | undefined = undefined;
  /** Whether all its channels are subscribed to. */
  isLive = false;
  /** Whether this client's latest hold was so short that the next is worth starting without a claim. */
  holdsBriefly = false;
  private lineChannels: Subscribed[] = [];
  private readonly releaseChannels: Subscribed[];
  /** The channels whose next message is meant for outsiders, and has been announced to members. */
  private readonly announced = new Set<string>();
  private lastReleaseAt = -Infinity;
  private earlierReleaseAt = -Infinity;
  private hasNewsOfOutsider = false;
  private neededAt = -Infinity;
  private readonly expiry: BackgroundTimer;
  private readonly isStrict: boolean;

  constructor(
    private readonly timers: Timers,
    private readonly subscriptions: Subscriptions,
    resource: Resource,
    private readonly onClosed: () => void,
  ) {
    const { line } = resource;
    this.isStrict = line?.options.isStrict ?? false;
    if (line !== undefined && (this.isStrict || subscriptions.areCounted)) {
      const wakeChannel = line.options.wakeChannel?.();
      this.lineChannels = [
        this.onLine(line.options.key.toString(), (message) => this.onNews(message)),
        this.onLine(line.ownChannel, (message) => this.onTurn(message)),
        ...(wakeChannel ? [this.onLine(wakeChannel, () => this.listener?.wake())] : []),
      ];
    }
    this.releaseChannels = resource
      .channels()
      .map((channel) => this.onReleases(channel.toString()));
    // The line's come first and go last, so that a member is never counted as an outsider.
    for (const [channel, handler] of this.all) subscriptions.subscribe(channel, handler);
    this.isLive = this.isSubscribed;
    this.expiry = new BackgroundTimer(timers.clock, () => this.closeWhenDue());
  }

  /** Whether a release could serve this client's place. */
  get isMember(): boolean {
    return this.isLive && this.lineChannels.length > 0;
  }

  get hasOutsiders(): boolean {
    return this.timers.now() - this.earlierReleaseAt < OUTSIDERS_STAY;
  }

  /** Whether an outsider has released since the last time that this was asked. */
  takeNewsOfOutsider(): boolean {
    const { hasNewsOfOutsider } = this;
    this.hasNewsOfOutsider = false;
    return hasNewsOfOutsider;
  }

  onHeldSince(startedAt: number): void {
    this.holdsBriefly = this.timers.now() - startedAt < BRIEF_HOLD;
  }

  /** How many other queues, here or elsewhere, there are among the receivers of a release. */
  othersAmong(receivers: number): number {
    const [channel] = this.releaseChannels[0] as Subscribed;
    return this.isLive ? receivers + this.subscriptions.listenerCount(channel) - 2 : receivers;
  }

  /** Redis will not keep the line, or let us listen to it. Its waiters go by releases alone. */
  leaveLine(): void {
    if (this.lineChannels.length === 0) return;
    for (const each of this.lineChannels.splice(0)) this.subscriptions.unsubscribe(...each);
    this.isLive = this.isSubscribed;
    this.announced.clear();
    this.listener?.wake();
  }

  /** The last waiter has gone. A member stays for a while after `wasContended`. */
  onIdle(wasContended: boolean): void {
    this.listener = undefined;
    if (wasContended && this.lineChannels.length > 0) this.neededAt = this.timers.now();
    this.closeWhenDue();
  }

  close(): void {
    for (const each of this.all.reverse()) this.subscriptions.unsubscribe(...each);
    this.isLive = false;
    this.expiry.close();
    this.onClosed();
  }

  private closeWhenDue(): void {
    if (this.listener !== undefined) return;
    const left = this.neededAt + LINGER - this.timers.now();
    if (left > 0 && this.lineChannels.length > 0) this.expiry.within(left);
    else this.close();
  }

  private get all(): Subscribed[] {
    return [...this.lineChannels, ...this.releaseChannels];
  }

  private get isSubscribed(): boolean {
    return this.all.every(([channel]) => this.subscriptions.isLive(channel));
  }

  private onLine(channel: string, onMessage: (message: string) => void): Subscribed {
    const onStatusChange = (): void => this.onStatusChange();
    return [channel, { onMessage, onStatusChange, onSubscriptionRefused: () => this.leaveLine() }];
  }

  private onReleases(channel: string): Subscribed {
    const handler = {
      onMessage: (): void => void (this.announced.delete(channel) || this.onOutsiderRelease()),
      onStatusChange: (): void => this.onStatusChange(),
      onSubscriptionRefused: (refusal: Error): void => {
        this.leaveLine();
        if (this.listener === undefined) this.close();
        else this.listener.onSubscriptionRefused(refusal);
      },
    };
    return [channel, handler];
  }

  private onStatusChange(): void {
    if (this.isLive === this.isSubscribed) return;
    this.isLive = !this.isLive;
    this.announced.clear();
    // Only subscribing shows that a cluster has no sharded channels, and so no count.
    if (!this.isStrict && !this.subscriptions.areCounted) this.leaveLine();
    this.listener?.wake();
  }

  /** The message is "<owner> <lease>" for a place that has been served, and otherwise a wake-up. */
  private onTurn(message: string): void {
    const [placeName = '', lease] = message.split(' ');
    if (lease === undefined) this.listener?.wake();
    else this.listener?.onServed(placeName, Number(lease));
  }

  /** The message is within how many milliseconds to attempt, and "announced" if outsiders are told too. */
  private onNews(message: string): void {
    const [delay, announced] = message.split(' ');
    if (announced !== undefined) {
      if (this.isLive) for (const [channel] of this.releaseChannels) this.announced.add(channel);
      this.hasNewsOfOutsider = false;
    }
    if (Number(delay) > 0) this.listener?.wakeNoLaterThan(Number(delay));
    else this.listener?.wake();
  }

  private onOutsiderRelease(): void {
    this.earlierReleaseAt = this.lastReleaseAt;
    this.lastReleaseAt = this.timers.now();
    this.hasNewsOfOutsider = true;
    this.listener?.onRelease();
  }
}
