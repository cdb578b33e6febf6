import type { ChannelListener } from '@leasehold/pubsub';
import type { KeyText } from '../redis/protocol/keys.js';
import type { Subscriptions } from '../redis/transport/subscriptions.js';

const ignore = (): void => undefined;

/** The channels that one queue of waiters listens to. */
export class Channels {
  /** Set once a channel was wanted where there is no pub/sub. */
  areLacking = false;
  private readonly names: string[] = [];
  private readonly badge: [string, ChannelListener] | undefined;

  constructor(
    private readonly subscriptions: Subscriptions,
    private readonly listener: ChannelListener,
    badge?: string,
  ) {
    if (badge === undefined || !subscriptions.areOnOffer) return;
    // First on and last off, so that it is never counted as an outsider.
    this.badge = [
      badge,
      { onMessage: ignore, onStatusChange: ignore, onSubscriptionRefused: ignore },
    ];
    subscriptions.subscribe(...this.badge);
  }

  get areLive(): boolean {
    return this.names.every((name) => this.subscriptions.isLive(name));
  }

  /** Returns whether a channel was live already, so that no confirmation will prompt an attempt. */
  add(wanted: readonly KeyText[]): boolean {
    const { subscriptions, names } = this;
    let joinedLive = false;
    this.areLacking = wanted.length > 0 && !subscriptions.areOnOffer;
    if (this.areLacking) return false;
    for (const name of wanted.map(String)) {
      if (names.includes(name)) continue;
      names.push(name);
      subscriptions.subscribe(name, this.listener);
      joinedLive ||= subscriptions.isLive(name);
    }
    return joinedLive;
  }

  /** How many other queues, here or elsewhere, there are among a message's receivers. */
  othersAmong(receivers: number): number {
    const { subscriptions } = this;
    const [name] = this.names;
    if (name === undefined || !subscriptions.isLive(name)) return receivers;
    return receivers + subscriptions.listenerCount(name) - 2;
  }

  close(): void {
    for (const name of this.names) this.subscriptions.unsubscribe(name, this.listener);
    if (this.badge !== undefined) this.subscriptions.unsubscribe(...this.badge);
  }
}
