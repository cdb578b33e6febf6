import { LeaseholdError } from '../api/errors.js';
import type { OnReply } from '../redis/transport/batch.js';
import type { Transport } from '../redis/transport/transport.js';
import type { LineSubscription } from './line-subscription.js';
import type { ReleaseResult } from './results.js';
import type { Grant, Resource } from './resource.js';

/** A waiter that can start on its predecessor's word. */
export interface Successor {
  readonly owner: string;
  accept(grant: Grant): void;
}

/** A queue of local waiters, as its policy steers it. */
export interface Successors {
  readonly resource: Resource;
  readonly subscription: LineSubscription | undefined;
  readonly successor: Successor | undefined;
  readonly length: number;
  /**
   * Has the next waiter attempt in the same request as a release: with a `streakEnd` of 0, from the
   * back of the line. False if none is asleep.
   */
  handOverToNext(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): boolean;
  readonly polls: boolean;
  wake(): void;
  wakeWithin(delay: number): void;
}

/**
 * Decides who follows a local holder. For a streak of some 20 ms it is the next local waiter. Then
 * other processes get their turn, from the line in Redis if there is one.
 *
 * Without a line, a pause alone would not give it: the releaser tends to win the next race too. So
 * it sits out one release for each rival, and the processes rotate. A rival may be slow or gone, so
 * each release is left alone only briefly.
 */
export class HandOverPolicy {
  /** How many releases to leave to others, counting our own. */
  private owed = 0;
  private heard = 0;
  /** How often in a row rivals were offered the lock and none took it. */
  private unansweredOffers = 0;

  constructor(
    private readonly transport: Transport,
    private readonly queue: Successors,
  ) {}

  get isInLine(): boolean {
    return this.queue.subscription?.isMember ?? false;
  }

  /** How many local callers wait. */
  get backlog(): number {
    return this.queue.length;
  }

  newStreakEnd(): number {
    const { connection, roundTrip } = this.transport;
    return connection.timers.now() + Math.min(20 + 8 * roundTrip, 500);
  }

  /** The waiter that may start at once. Beside outsiders, Redis decides each turn. */
  successorWithin(streakEnd: number): Successor | undefined {
    const { queue, transport } = this;
    if (transport.connection.timers.now() >= streakEnd || queue.subscription?.hasOutsiders)
      return undefined;
    return queue.successor;
  }

  /** Returns whether the lock is being passed on, so that it needs no release of its own. */
  handOver(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): boolean {
    const { connection } = this.transport;
    streakEnd ||= this.newStreakEnd();
    if (connection.timers.now() < streakEnd)
      return this.queue.handOverToNext(holder, streakEnd, onRelease);
    return this.isInLine && this.queue.handOverToNext(holder, 0, onRelease);
  }

  /** The lock is being released in the open. Returns what to give the transport for `onRelease`. */
  standBack(onRelease: OnReply<ReleaseResult>): OnReply<ReleaseResult> {
    const { queue } = this;
    // Sitting out would leave idle what others could share. All compete on the message instead.
    if (queue.resource.shared) return onRelease;
    // Our own message can arrive before the reply that says how many heard it.
    this.owed = Infinity;
    this.heard = 0;
    return (result, delivery) => {
      const receivers = result instanceof LeaseholdError ? 0 : result.receivers;
      // A poller is not subscribed, and a cluster's count can miss other nodes.
      const least = queue.polls || this.transport.connection.checksSlots ? 1 : 0;
      const others = queue.subscription?.othersAmong(receivers) ?? receivers;
      if (this.owed === Infinity) this.owed = Math.max(others, least);
      if (this.heard > this.owed) queue.wake();
      else queue.wakeWithin(this.patience);
      onRelease(result, delivery);
    };
  }

  onRelease(): void {
    if (this.heard++ < this.owed) this.queue.wakeWithin(this.patience);
    else this.queue.wake();
  }

  onGranted(): void {
    if (this.owed > 0) this.unansweredOffers = this.heard > 1 ? 0 : this.unansweredOffers + 1;
    this.owed = 0;
  }

  /**
   * How long to give a rival to take a free lock. Now and then it is much longer: a distant process
   * must get in too, yet a subscriber that never competes must not cost much.
   */
  private get patience(): number {
    const offer = this.unansweredOffers + 1;
    const stretch = offer % 64 === 0 ? 64 : offer % 8 === 0 ? 8 : 1;
    return Math.min((3 + 2 * this.transport.roundTrip) * stretch, 500);
  }
}
