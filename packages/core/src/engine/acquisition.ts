import type { Terms } from '../arguments/terms.js';
import type { LockEvent } from '../events.js';
import type { Engine } from './engine.js';
import { Level } from './level.js';
import type { Leasable, Outcome } from './primitive.js';
import { Tenure } from './tenure.js';
import { type Grant, Waiter } from './waiter.js';

/** A call for a new hold: it waits for a grant, and puts that under the watchdog. */
export class Acquisition implements Outcome<Grant> {
  private readonly callId: number;
  private readonly lease: number;
  private readonly startedAt = performance.now();

  constructor(
    private readonly engine: Engine,
    private readonly primitive: Leasable,
    private readonly terms: Terms,
    private readonly outcome: Outcome<Level>,
  ) {
    this.callId = ++engine.callCount;
    this.lease = terms.lease || engine.watchdogTimeout;
  }

  start(): void {
    const { engine } = this;
    if (engine.events.wants('acquiring')) engine.events.emit('acquiring', this.event);
    new Waiter(engine, this.primitive, this.terms, this.lease, this).start();
  }

  onGranted(grant: Grant): void {
    const { engine, terms } = this;
    const now = performance.now();
    const tenure = new Tenure(engine, this.primitive, grant, this.callId, now);
    const level = new Level(tenure, terms.lease === 0);
    tenure.add(level);
    tenure.keepFor(terms.minHold);
    engine.watchdog.watch(tenure, grant.sentAt, this.lease, level.wantsWatchdog);
    engine.onHoldBegan(this.primitive.slot);
    if (engine.events.wants('acquired')) {
      engine.events.emit('acquired', { ...tenure.event, waited: now - this.startedAt });
    }
    this.outcome.onGranted(level);
  }

  onBusy(): void {
    this.reportNotAcquired({});
    this.outcome.onBusy();
  }

  onFailed(error: unknown): void {
    this.reportNotAcquired({ error });
    this.outcome.onFailed(error);
  }

  private get event(): LockEvent {
    return { name: this.primitive.name, kind: this.primitive.kind, callId: this.callId };
  }

  private reportNotAcquired(detail: { error?: unknown }): void {
    const { events } = this.engine;
    if (!events.wants('notAcquired')) return;
    events.emit('notAcquired', {
      ...this.event,
      waited: performance.now() - this.startedAt,
      ...detail,
    });
  }
}
