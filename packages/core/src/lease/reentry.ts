import { AsyncResource } from 'node:async_hooks';
import { isTransient, type LeaseholdError } from '../api/errors.js';
import { findHold } from '../context/context.js';
import type { Context } from '../context/storage.js';
import { unwatchAbort, watchAbort } from '../util/abort-watch.js';
import { quote } from '../util/quote.js';
import { Timed, type Timers } from '../util/timers.js';
import type { QueuedCall, TurnQueues } from '../util/turn-queues.js';
import type { Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import type { HoldEntry } from './hold-entry.js';
import type { Leased } from './leased.js';

/** A lock that follows the thread rules. */
export interface Reenterable extends Leased {
  readonly reentrant: boolean;
  /** Competes for it, for a thread with no hold on it that still counts. */
  takeAfresh(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void;
}

/** A call by a thread that already holds the lock: it takes its turn, then adds a level. */
export class Reentry extends Timed implements QueuedCall {
  previous: QueuedCall | undefined = undefined;
  next: QueuedCall | undefined = undefined;
  queue: QueuedCall['queue'] = undefined;
  private level: HoldEntry | undefined;
  /** The caller's own stores, once it has had to wait for another's turn to end. */
  private scope: AsyncResource | undefined;
  private failures = 0;
  private ended = false;

  constructor(
    private readonly timers: Timers,
    private readonly turns: TurnQueues,
    /** Lists it while it adds its level, so that closing can cut a pause short. */
    private readonly writing: Set<Reentry>,
    private readonly primitive: Reenterable,
    private readonly terms: Terms,
    private readonly context: Context | undefined,
    private readonly outcome: Outcome<HoldEntry>,
  ) {
    super();
  }

  start(): void {
    const { signal } = this.terms;
    if (signal?.aborted) return this.outcome.onFailed(signal.reason);
    watchAbort(signal, this);
    this.onTurn();
  }

  /** Looks at what the thread holds now, which may have changed while it waited for its turn. */
  onTurn(): void {
    if (this.ended) return;
    const { primitive, terms } = this;
    this.leaveQueue();
    const outer = findHold(this.context, primitive.lockId) as HoldEntry | undefined;
    const reenters = outer?.isReliedOn;
    const givenHasEnded = terms.hold?.checkEnding();
    // Asking can reveal a loss, whose listeners may abort this very call.
    if (this.ended) return;
    if (givenHasEnded) return this.cancel(givenHasEnded);
    if (!reenters) {
      this.end();
      const compete = (): void => primitive.takeAfresh(terms, this.context, this.outcome);
      return this.scope === undefined ? compete() : this.scope.runInAsyncScope(compete);
    }
    const { levels } = outer;
    if (!levels.check()) return this.cancel(levels.lease.lossError);
    if (!primitive.reentrant) {
      const message = `This thread already holds ${quote(primitive.name)}, which is not reentrant. Unlock it first.`;
      return void levels.alreadyHeld(message).then((error) => this.cancel(error));
    }
    if (primitive.shared || outer.next === undefined) {
      this.level = levels.enter(terms.lease === 0);
      this.level.findable = false;
      this.writing.add(this);
      return this.write(this.level);
    }
    if (terms.wait === 0) return this.onAlarm();
    this.scope ??= new AsyncResource('Leasehold');
    this.turns.join(outer, this);
    if (terms.deadline !== Infinity) this.timers.set(this, terms.deadline);
  }

  onAlarm(): void {
    if (this.level !== undefined) return this.write(this.level);
    this.end();
    this.outcome.onBusy();
  }

  cancel(reason: unknown): void {
    if (this.ended) return;
    this.end();
    // The caller has its error; a loss also reaches the holder through its signal.
    this.level?.release().catch(() => undefined);
    this.outcome.onFailed(reason);
  }

  private write(level: HoldEntry): void {
    const { timers, terms } = this;
    const { levels } = level;
    if (!levels.check()) return this.cancel(levels.lease.lossError);
    const lease = terms.lease || levels.keeper.watchdog.duration;
    levels.update(lease, Math.max(lease, terms.leastTtl), this.primitive).then(
      () => {
        if (this.ended) return;
        if (!levels.check()) return this.cancel(levels.lease.lossError);
        this.end();
        level.findable = true;
        level.keepFor(terms.minHold);
        level.takeOn(terms.task);
        this.outcome.onGranted(level);
      },
      (error: LeaseholdError) => {
        const now = timers.now();
        if (this.ended || !isTransient(error) || now >= terms.deadline) return this.cancel(error);
        timers.set(this, Math.min(now + timers.backOff(this.failures++), terms.deadline));
      },
    );
  }

  private leaveQueue(): void {
    this.turns.leave(this);
    this.timers.cancel(this);
  }

  private end(): void {
    this.ended = true;
    this.leaveQueue();
    this.writing.delete(this);
    unwatchAbort(this.terms.signal, this);
  }
}
