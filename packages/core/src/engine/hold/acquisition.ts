import type { LockEvent } from '../../api/events.js';
import type { Events } from '../../context/events.js';
import type { Lines } from '../wait/lines.js';
import type { Terms } from '../wait/terms.js';
import type { Grant, Outcome } from '../wait/waitable.js';
import { HeldLease } from './held-lease.js';
import { type HoldEntry, Levels } from './hold-entry.js';
import type { Leasable } from './leasable.js';
import type { LeaseKeeper } from './lease-keeper.js';

/** A call for a new hold: it puts a grant under the watchdog, and tells of the call. */
export class Acquisition implements Outcome<Grant> {
  readonly term: number;
  private readonly startedAt: number;

  constructor(
    private readonly keeper: LeaseKeeper,
    private readonly lines: Lines,
    private readonly events: Events,
    private readonly callId: number,
    private readonly primitive: Leasable,
    private readonly terms: Terms,
    private readonly outcome: Outcome<HoldEntry>,
  ) {
    this.term = terms.lease || keeper.watchdog.duration;
    this.startedAt = keeper.watchdog.clock.now();
  }

  get event(): LockEvent {
    return { name: this.primitive.name, kind: this.primitive.kind, callId: this.callId };
  }

  onGranted(grant: Grant): void {
    const { keeper, events, primitive, terms } = this;
    const now = keeper.watchdog.clock.now();
    const lease = new HeldLease(keeper, primitive, grant, this.callId, now);
    const entry = new Levels(lease, keeper, this.lines).enter(terms.lease === 0);
    entry.keepFor(terms.minHold);
    keeper.watchdog.watch(lease, grant.sentAt, this.term, entry.wantsWatchdog);
    keeper.held.change(primitive.lockId, 1);
    if (events.wants('acquired')) {
      events.emit('acquired', { ...lease.event, waited: now - this.startedAt });
    }
    this.outcome.onGranted(entry);
  }

  onBusy(): void {
    this.reportNotAcquired({});
    this.outcome.onBusy();
  }

  onFailed(error: unknown): void {
    this.reportNotAcquired({ error });
    this.outcome.onFailed(error);
  }

  private reportNotAcquired(detail: { error?: unknown }): void {
    if (!this.events.wants('notAcquired')) return;
    const waited = this.keeper.watchdog.clock.now() - this.startedAt;
    this.events.emit('notAcquired', { ...this.event, waited, ...detail });
  }
}
