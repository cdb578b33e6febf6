import type { LockEvent } from '../api/events.js';
import type { Events } from '../context/events.js';
import type { Context } from '../context/storage.js';
import type { Abortable } from '../util/abort-watch.js';
import type { Aged, Ageing } from '../util/ageing.js';
import type { TurnQueues } from '../util/turn-queues.js';
import { REENTERS_INSTEAD, type Terms } from '../line/terms.js';
import type { Grant, Outcome } from '../line/resource.js';
import { HeldLease } from './held-lease.js';
import { type HoldEntry, Levels } from './hold-entry.js';
import type { Leased } from './leased.js';
import type { LeaseKeeper } from './lease-keeper.js';

/** What a client's acquisitions share. */
export interface AcquisitionParts {
  readonly keeper: LeaseKeeper;
  readonly turns: TurnQueues;
  readonly events: Events;
  readonly waiting: Ageing<Acquisition>;
}

/** A call for a new hold: it puts a grant under the watchdog, and tells of the call. */
export class Acquisition implements Outcome<Grant>, Aged<Acquisition> {
  previous: Acquisition | undefined = undefined;
  next: Acquisition | undefined = undefined;
  stage: Aged<Acquisition>['stage'] = undefined;
  waiter: Abortable | undefined = undefined;
  readonly term: number;
  readonly startedAt: number;

  constructor(
    private readonly parts: AcquisitionParts,
    readonly callId: number,
    readonly primitive: Leased,
    readonly terms: Terms,
    /** Has the holds that a group has gathered so far, which its caller's context lacks. */
    readonly context: Context | undefined,
    private readonly outcome: Outcome<HoldEntry>,
  ) {
    const { watchdog } = parts.keeper;
    this.term = terms.lease || watchdog.duration;
    this.startedAt = watchdog.clock.now();
    if (terms.wait > 0) parts.waiting.add(this);
  }

  get event(): LockEvent {
    const { name, kind } = this.primitive;
    const { note } = this.terms.task;
    return { name, kind, callId: this.callId, ...(note !== undefined && { note }) };
  }

  onGranted(grant: Grant): void {
    const { primitive, terms } = this;
    if (grant.isAnswer) {
      this.end({ shared: true });
      return this.outcome.onBusy();
    }
    const { keeper, events, turns, waiting } = this.parts;
    waiting.remove(this);
    const now = keeper.watchdog.clock.now();
    const lease = new HeldLease(keeper, primitive, grant, this.callId, now, terms.task.note);
    const entry = new Levels(lease, keeper, turns).enter(terms.lease === 0);
    entry.keepFor(terms.minHold);
    keeper.watchdog.watch(lease, grant.sentAt, grant.term, entry.wantsWatchdog);
    lease.relay?.onHeld(lease);
    entry.takeOn(terms.task);
    keeper.held.add(lease);
    if (events.wants('acquired')) {
      events.emit('acquired', { ...lease.event, waited: now - this.startedAt });
    }
    const refusal = this.refusal();
    if (refusal !== undefined) return this.giveBack(entry, refusal);
    this.outcome.onGranted(entry);
  }

  /** What keeps the worker from its job may have come to light during the wait. */
  refusal(): Error | undefined {
    return this.parts.keeper.refusalOf(this.terms, this.primitive.name);
  }

  onBusy(): void {
    this.end({});
    this.outcome.onBusy();
  }

  onFailed(error: unknown): void {
    this.end(error === REENTERS_INSTEAD ? {} : { error });
    this.outcome.onFailed(error);
  }

  private giveBack(entry: HoldEntry, refusal: Error): void {
    const fail = (): void => this.outcome.onFailed(refusal);
    // Nothing has run under it, so its `minHold` must not keep others from the work.
    entry.lease.keepUntil = 0;
    entry.release().then(fail, fail);
  }

  private end(detail: { error?: unknown; shared?: true }): void {
    const { keeper, events, waiting } = this.parts;
    waiting.remove(this);
    if (!events.wants('notAcquired')) return;
    const waited = keeper.watchdog.clock.now() - this.startedAt;
    events.emit('notAcquired', { ...this.event, waited, ...detail });
  }
}
