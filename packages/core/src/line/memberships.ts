import type { Subscriptions } from '../redis/transport/subscriptions.js';
import type { Timers } from '../util/timers.js';
import { LINGER, LineSubscription } from './line-subscription.js';
import type { Resource } from './resource.js';

// Only a caller that comes straight back has to yield, so old entries can be dropped.
const MOST_REMEMBERED = 1_024;

/** What a client remembers of contended names from one wait to the next, by local queue. */
export class Memberships {
  private readonly subscribed = new Map<string | object, LineSubscription>();
  private readonly wantedAt = new Map<string, number>();

  constructor(
    private readonly timers: Timers,
    private readonly subscriptions: Subscriptions,
  ) {}

  find(queue: string | undefined): LineSubscription | undefined {
    const { subscribed } = this;
    return subscribed.size === 0 || queue === undefined ? undefined : subscribed.get(queue);
  }

  subscribe(resource: Resource): LineSubscription {
    const { subscribed } = this;
    // One with no queue is kept only to be closed with the client.
    const key = resource.queue ?? {};
    const onClosed = (): void => void subscribed.delete(key);
    const subscription = new LineSubscription(this.timers, this.subscriptions, resource, onClosed);
    subscribed.set(key, subscription);
    return subscription;
  }

  /** Others have heard a release of ours that served no line. */
  onWanted(queue: string | undefined): void {
    if (queue === undefined || !this.subscriptions.areCounted) return;
    if (this.wantedAt.size >= MOST_REMEMBERED) this.wantedAt.clear();
    this.wantedAt.set(queue, this.timers.now());
  }

  /** Whether others are due first, once. A holder that is nearer to Redis would win every race with them. */
  mustYield(queue: string | undefined): boolean {
    if (this.wantedAt.size === 0 || queue === undefined) return false;
    const since = this.wantedAt.get(queue) ?? -Infinity;
    this.wantedAt.delete(queue);
    return this.timers.now() - since < LINGER;
  }

  close(): void {
    for (const subscription of [...this.subscribed.values()]) subscription.close();
  }
}
