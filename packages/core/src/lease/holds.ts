import type { Clock } from '@leasehold/watchdog';
import { findHold } from '../context/context.js';
import type { Events } from '../context/events.js';
import type { Context } from '../context/storage.js';
import { Ageing } from '../util/ageing.js';
import { TurnQueues } from '../util/turn-queues.js';
import type { OpenCalls } from '../line/open-calls.js';
import type { Terms } from '../line/terms.js';
import type { Outcome, Resource } from '../line/resource.js';
import type { Waits } from '../line/waits.js';
import { Acquisition, type AcquisitionParts } from './acquisition.js';
import type { HoldEntry } from './hold-entry.js';
import type { Leased } from './leased.js';
import type { LeaseKeeper } from './lease-keeper.js';
import { type Reenterable, Reentry } from './reentry.js';

const LASTING_WAIT = 1_000;

/** Taking and re-entering holds, on anything that a {@link Leased} describes. */
export class Holds implements AcquisitionParts {
  readonly calls: OpenCalls;
  readonly clock: Clock;
  readonly turns = new TurnQueues();
  readonly waiting: Ageing<Acquisition>;
  private readonly writingReentries = new Set<Reentry>();
  private callCount = 0;

  constructor(
    readonly waits: Waits,
    readonly keeper: LeaseKeeper,
    readonly events: Events,
    /** Whether only the `hold` option re-enters. */
    readonly isExplicit: boolean,
  ) {
    this.calls = waits.calls;
    this.clock = waits.clock;
    this.waiting = new Ageing(this.clock, LASTING_WAIT);
  }

  /** Competes for a new hold. `resource` is what to wait for, if that is not the primitive itself. */
  acquire(
    primitive: Leased,
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
    resource: Resource = primitive,
  ): void {
    const refusal = this.keeper.refusalOf(terms, primitive.name);
    if (refusal !== undefined) return outcome.onFailed(refusal);
    const call = new Acquisition(this, ++this.callCount, primitive, terms, context, outcome);
    if (this.events.wants('acquiring')) this.events.emit('acquiring', call.event);
    call.waiter = this.waits.start(resource, terms, call.term, call);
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
    const refusal = this.keeper.refusalOf(terms, lock.name);
    if (refusal !== undefined) return outcome.onFailed(refusal);
    const { calls, turns, writingReentries } = this;
    new Reentry(calls.timers, turns, writingReentries, lock, terms, context, outcome).start();
  }

  /** Ends every hold. Without `release`, their keys are left to run out. */
  close(release: boolean): void {
    this.keeper.close(release);
    this.waiting.close();
    for (const reentry of [...this.writingReentries]) reentry.onAlarm();
  }
}
