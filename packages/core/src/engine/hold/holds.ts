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
      // A closure would cost every call an allocation.
      const again = this.acquire.bind(this, primitive, terms, context, outcome, way);
      return this.startStandIn(primitive, terms, outcome, again);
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
    if (this.lacksStandIn(terms)) {
      const again = this.take.bind(this, lock, terms, context, outcome);
      return this.startStandIn(lock, terms, outcome, again);
    }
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

  /** Before the attempt, since the caller may block the loop as soon as it has the lock. */
  private startStandIn(
    primitive: Leasable,
    terms: Terms,
    outcome: Outcome<HoldEntry>,
    proceed: () => void,
  ): void {
    const { calls, keeper } = this;
    const { name, lockId } = primitive;
    const isAdmitted = (): boolean => calls.admits(terms, lockId);
    if (terms.signal?.aborted) return outcome.onFailed(terms.signal.reason);
    if (!isAdmitted()) return outcome.onFailed(clientClosed(name));
    calls
      .race(keeper.standIn?.start(primitive), Infinity, terms.signal, isAdmitted)
      .then(proceed, async (error: LeaseholdError) => {
        const left = terms.deadline - calls.timers.now();
        const mayPass = isTransient(error) && keeper.transport.connection.everConnected;
        if (!mayPass || left <= 0) return outcome.onFailed(error);
        await calls.race(undefined, Math.min(RETRY_PAUSE, left), terms.signal, isAdmitted);
        proceed();
      });
  }
}
