import type { Clock } from '@leasehold/watchdog';
import { clientClosed, isTransient, type LeaseholdError } from '../../api/errors.js';
import { findHold } from '../../context/context.js';
import type { Events } from '../../context/events.js';
import type { Context } from '../../context/storage.js';
import { Ageing } from '../../util/ageing.js';
import { Lines } from '../wait/lines.js';
import type { OpenCalls } from '../wait/open-calls.js';
import type { Terms } from '../wait/terms.js';
import type { Outcome, Waitable } from '../wait/waitable.js';
import type { Waits } from '../wait/waits.js';
import { Acquisition, type AcquisitionParts } from './acquisition.js';
import type { HoldEntry } from './hold-entry.js';
import type { Leasable } from './leasable.js';
import type { LeaseKeeper } from './lease-keeper.js';
import { Overtime } from './overtime.js';
import { type Reenterable, Reentry } from './reentry.js';

const LASTING_WAIT = 1_000;
const RETRY_PAUSE = 200;

/** Taking and re-entering holds, on anything that a {@link Leasable} describes. */
export class Holds implements AcquisitionParts {
  readonly calls: OpenCalls;
  readonly clock: Clock;
  readonly lines = new Lines();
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

  /** Competes for a new hold. `way` is what to wait for, if that is not the primitive itself. */
  acquire(
    primitive: Leasable,
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
    way: Waitable = primitive,
  ): void {
    if (this.lacksStandIn(terms)) {
      return this.acquireWithStandIn(primitive, terms, context, outcome, way);
    }
    const call = new Acquisition(this, ++this.callCount, primitive, terms, context, outcome);
    if (this.events.wants('acquiring')) this.events.emit('acquiring', call.event);
    call.waiter = this.waits.start(way, terms, call.term, call);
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
    if (this.lacksStandIn(terms)) return this.takeWithStandIn(lock, terms, context, outcome);
    const { calls, lines, writingReentries } = this;
    new Reentry(calls.timers, lines, writingReentries, lock, terms, context, outcome).start();
  }

  /** Ends every hold. Without `release`, their keys are left to run out. */
  close(release: boolean): void {
    this.keeper.close(release);
    this.waiting.close();
    for (const reentry of [...this.writingReentries]) reentry.onAlarm();
  }

  private lacksStandIn({ task }: Terms): boolean {
    return task.maxStall > 0 && this.keeper.standIn?.isReady === false;
  }

  // These two stand apart, since a closure would cost every call an allocation.
  private acquireWithStandIn(
    primitive: Leasable,
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
    way: Waitable,
  ): void {
    this.startStandIn(primitive, terms, outcome, (nextTerms, nextOutcome) =>
      this.acquire(primitive, nextTerms, context, nextOutcome, way),
    );
  }

  private takeWithStandIn(
    lock: Reenterable,
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
  ): void {
    this.startStandIn(lock, terms, outcome, (nextTerms, nextOutcome) =>
      this.take(lock, nextTerms, context, nextOutcome),
    );
  }

  /** Before the attempt, since the caller may block the loop as soon as it has the lock. */
  private startStandIn(
    primitive: Leasable,
    terms: Terms,
    outcome: Outcome<HoldEntry>,
    proceed: (terms: Terms, outcome: Outcome<HoldEntry>) => void,
  ): void {
    const { calls, keeper } = this;
    const { name, lockId } = primitive;
    const isAdmitted = (): boolean => calls.admits(terms, lockId);
    if (terms.signal?.aborted) return outcome.onFailed(terms.signal.reason);
    if (!isAdmitted()) return outcome.onFailed(clientClosed(name));
    const { connection } = keeper.transport;
    const left = (): number => terms.deadline - calls.timers.now();
    // The first start has a limit of its own, which lets it say what is wrong with the set-up.
    const patience =
      keeper.standIn?.wasEverReady && !(outcome instanceof Overtime) ? left() : Infinity;
    if (patience <= 0) {
      const overtime = new Overtime(connection, name, terms, outcome);
      return proceed(overtime.terms, overtime);
    }
    const again = (): void => proceed(terms, outcome);
    calls
      .race(keeper.standIn?.start(primitive), patience, terms.signal, isAdmitted)
      .then(again, async (error: LeaseholdError) => {
        const mayPass = isTransient(error) && connection.everConnected;
        if (!mayPass || left() <= 0) return outcome.onFailed(error);
        await calls.race(undefined, Math.min(RETRY_PAUSE, left()), terms.signal, isAdmitted);
        again();
      });
  }
}
