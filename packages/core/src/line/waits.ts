import type { Clock } from '@leasehold/watchdog';
import { clientClosed } from '../api/errors.js';
import type { Events } from '../context/events.js';
import type { Names } from '../redis/protocol/names.js';
import type { Subscriptions } from '../redis/transport/subscriptions.js';
import type { Transport } from '../redis/transport/transport.js';
import type { Abortable } from '../util/abort-watch.js';
import { ChurnMap } from '../util/churn-map.js';
import type { Timers } from '../util/timers.js';
import { HandOverPolicy } from './hand-over-policy.js';
import { KeepAlive } from './keep-alive.js';
import { UnreleasedGrants } from './unreleased-grants.js';
import type { OpenCalls } from './open-calls.js';
import { OrderedQueue } from './ordered-queue.js';
import { Memberships } from './memberships.js';
import { SizedQueue } from './sized-queue.js';
import type { Terms } from './terms.js';
import { type QueueParts, WaitQueue } from './wait-queue.js';
import { type Grant, type Outcome, outcomeOf, type Resource } from './resource.js';
import { Waiter } from './waiter.js';

/** Waiting, for anything that a {@link Resource} describes. */
export class Waits implements QueueParts {
  readonly unreleased: UnreleasedGrants;
  readonly timers: Timers;
  readonly memberships: Memberships;
  readonly queues = new ChurnMap<string, WaitQueue>();

  constructor(
    readonly names: Names,
    readonly transport: Transport,
    readonly subscriptions: Subscriptions,
    readonly calls: OpenCalls,
    readonly events: Events,
  ) {
    this.timers = calls.timers;
    const keepAlive = this.keepAliveWhile(() => this.unreleased.nextEnd() !== undefined);
    this.unreleased = new UnreleasedGrants(calls.timers, keepAlive);
    this.memberships = new Memberships(calls.timers, subscriptions);
  }

  get clock(): Clock {
    return this.calls.timers.clock;
  }

  /**
   * Once the user's client is closed, nothing can be renewed or released, so waiting is no use. Nor
   * is it on the mock, whose locks end with the process: a test that left one would hang its suite.
   */
  keepAliveWhile(isHeld: () => boolean): KeepAlive {
    const { calls, transport } = this;
    const isReal = transport.connection.driver.topology !== 'memory';
    const isNeeded = (): boolean =>
      isReal && isHeld() && !calls.isClosing && !transport.connection.hasEnded;
    return new KeepAlive(this.timers, isNeeded);
  }

  /** `lease` is 0 for something that is not leased. Gives the wait, unless it has failed at once. */
  start(
    resource: Resource,
    terms: Terms,
    lease: number,
    outcome: Outcome<Grant>,
  ): Abortable | undefined {
    const { signal } = terms;
    if (signal?.aborted) return void outcome.onFailed(signal.reason);
    if (!this.calls.admits(terms, resource.lockId))
      return void outcome.onFailed(clientClosed(resource.name));
    const refusal = this.calls.waiters.refusalOf(resource, terms);
    if (refusal !== undefined) return void outcome.onFailed(refusal);
    const queue = terms.wait > 0 ? (this.queueOf(resource) ?? this.openQueue(resource)) : undefined;
    const waiter = new Waiter(this, resource, terms, lease, outcome);
    waiter.start(queue);
    return waiter;
  }

  /** Waits for something that no watchdog looks after. Resolves with nothing if it stayed busy. */
  waitFor(resource: Resource, terms: Terms): Promise<Grant | undefined> {
    return outcomeOf((outcome) => void this.start(resource, terms, terms.lease, outcome));
  }

  /** The policy for a release of `resource`, if there are local waiters that it could go to. */
  policyFor(resource: Resource): HandOverPolicy | undefined {
    const queue = this.queueOf(resource);
    return queue && (queue.policy ??= new HandOverPolicy(this.transport, queue));
  }

  queueOf({ queue }: Resource): WaitQueue | undefined {
    return queue === undefined ? undefined : this.queues.get(queue);
  }

  private openQueue(resource: Resource): WaitQueue {
    const order = resource.line?.options.order;
    if (order === 'first-fit') return new SizedQueue(this, resource);
    return order === 'caller' ? new OrderedQueue(this, resource) : new WaitQueue(this, resource);
  }
}
