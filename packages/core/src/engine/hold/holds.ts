import type { Clock } from '@leasehold/watchdog';
import { findHold } from '../../context/context.js';
import type { Events } from '../../context/events.js';
import type { Context } from '../../context/storage.js';
import { Lines } from '../wait/lines.js';
import type { OpenCalls } from '../wait/open-calls.js';
import type { Terms } from '../wait/terms.js';
import type { Outcome } from '../wait/waitable.js';
import type { Waits } from '../wait/waits.js';
import { Acquisition } from './acquisition.js';
import type { HoldEntry } from './hold-entry.js';
import type { Leasable } from './leasable.js';
import type { LeaseKeeper } from './lease-keeper.js';
import { type Reenterable, Reentry } from './reentry.js';

/** Taking and re-entering holds, on anything that a {@link Leasable} describes. */
export class Holds {
  readonly calls: OpenCalls;
  readonly clock: Clock;
  readonly lines = new Lines();
  private readonly writingReentries = new Set<Reentry>();
  private callCount = 0;

  constructor(
    private readonly waits: Waits,
    readonly keeper: LeaseKeeper,
    readonly events: Events,
    /** Whether only the `hold` option re-enters. */
    readonly isExplicit: boolean,
  ) {
    this.calls = waits.calls;
    this.clock = waits.clock;
  }

  acquire(primitive: Leasable, terms: Terms, outcome: Outcome<HoldEntry>): void {
    const { keeper, lines, events } = this;
    const call = new Acquisition(
      keeper,
      lines,
      events,
      ++this.callCount,
      primitive,
      terms,
      outcome,
    );
    if (events.wants('acquiring')) events.emit('acquiring', call.event);
    this.waits.start(primitive, terms, call.term, call);
  }

  /** Re-enters the hold that `context` has, or else competes. */
  take(
    lock: Reenterable,
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
  ): void {
    if (findHold(context, lock.lockId) === undefined)
      return lock.takeAfresh(terms, context, outcome);
    new Reentry(
      this.calls.timers,
      this.lines,
      this.writingReentries,
      lock,
      terms,
      context,
      outcome,
    ).start();
  }

  /** Ends every hold. Without `release`, their keys are left to run out. */
  close(release: boolean): void {
    this.keeper.close(release);
    for (const reentry of [...this.writingReentries]) reentry.onAlarm();
  }
}
