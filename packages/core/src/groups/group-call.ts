import { AsyncResource } from 'node:async_hooks';
import { clientClosed, type LeaseholdError } from '../api/errors.js';
import type { ContextHold } from '../context/context-hold.js';
import { findHold } from '../context/context.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import type { Member } from '../lease/hold-entry.js';
import { HoldSet } from '../lease/hold-set.js';
import type { OpenCall, OpenCalls } from '../line/open-calls.js';
import { Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import type { SingleLock } from '../lock/single-lock.js';
import { invalid } from '../api/options/checks.js';
import { unavailable } from '../redis/transport/failures.js';
import { type Abortable, unwatchAbort, watchAbort } from '../util/abort-watch.js';
import { Timed, type Timers } from '../util/timers.js';
import type { Group } from './group.js';

// Just after a member's own timeout, whose error says more, and early enough to allow for a late
// timer.
const TIMEOUT_SHARE = 0.98;

/** Releases members that the caller never got. Each member retries and reports its own failure. */
export function giveBack(members: readonly Member[]): Promise<unknown> {
  return Promise.allSettled(members.toReversed().map((member) => member.release()));
}

/** One call on a group: its deadline, its abort and its roll-back. The members do the waiting. */
export abstract class GroupCall<G extends Group> extends Timed implements Abortable, OpenCall {
  /** The level that the calling thread already has. */
  protected readonly outer: HoldSet | undefined;
  /** Whether the outcome is known. It may still be waiting for the roll-back. */
  protected decided = false;
  /** The caller's async context, for members that are requested from another member's callback. */
  private readonly scope = new AsyncResource('Leasehold');
  private answerDeadline: Timed | undefined;
  private pendingOutcome: (() => void) | undefined;
  private clients: readonly OpenCalls[] = [];

  constructor(
    protected readonly group: G,
    protected readonly terms: Terms,
    protected readonly context: Context | undefined,
    private readonly outcome: Outcome<ContextHold>,
  ) {
    super();
    const outer = findHold(context, group.lockId) as HoldSet | undefined;
    this.outer = outer?.isReliedOn ? outer : undefined;
  }

  protected abstract begin(): void;
  /** Ends every member's wait, and returns the members that have been granted. */
  protected abstract abandon(): readonly Member[];
  /** The members' requests, one after another, have used up the time that the call may take. */
  protected abstract onOverdue(): void;

  /** The call ends if any of `clients` closes. */
  start(clients: readonly OpenCalls[]): void {
    const { group, terms, outer, outcome } = this;
    if (terms.signal?.aborted) return outcome.onFailed(terms.signal.reason);
    if (terms.ticket !== undefined) {
      return outcome.onFailed(invalid('A ticket is for a single lock, not a group.', group.name));
    }
    if (outer?.check() === false) return outcome.onFailed(outer.signal.reason);
    // A holder may re-enter while its client drains.
    if (outer === undefined) this.clients = clients;
    if (!this.isAdmitted) return outcome.onFailed(clientClosed(group.name));
    for (const client of this.clients) client.others.add(this);
    watchAbort(terms.signal, this);
    if (terms.wait === 0) this.onAlarm();
    else if (terms.deadline !== Infinity) this.timers.set(this, terms.deadline);
    this.begin();
  }

  /** Ends the call at once, and leaves the roll-back to finish by itself. */
  cancel(reason: unknown): void {
    this.fail(reason);
    this.deliver();
  }

  onClosing(): void {
    if (!this.isAdmitted) this.cancel(clientClosed(this.group.name));
  }

  /** The wait is over. The members now share one response timeout for their last attempts. */
  onAlarm(): void {
    this.answerDeadline = this.timers.unlessAnswered(
      this.group.responseTimeout * TIMEOUT_SHARE,
      () => {
        if (!this.decided) this.onOverdue();
        this.deliver();
      },
    );
  }

  protected get timers(): Timers {
    return this.group.holds.calls.timers;
  }

  protected get timeLeft(): number {
    return Math.max(this.terms.deadline - this.timers.now(), 0);
  }

  /** `minHold` and `maxHold` count from when the whole group is granted. */
  protected takeMember(
    member: AcquirableLock,
    context: Context | undefined,
    signal: AbortSignal,
    outcome: Outcome<ContextHold>,
  ): void {
    const { lease, leastTtl, hold, caller, task, isDispensable } = this.terms;
    const terms = new Terms(member.clock, this.timeLeft, lease, signal, 0, leastTtl, hold, caller);
    terms.task = task.maxHold > 0 ? { ...task, maxHold: 0 } : task;
    terms.resolver = this.terms.resolver;
    terms.startedAt = this.terms.startedAt;
    terms.maxWaiters = this.maxWaitersOfMember;
    terms.isDispensable = isDispensable || this.hasMembersToSpare;
    this.scope.runInAsyncScope(() => member.take(terms, context, outcome));
  }

  protected get maxWaitersOfMember(): number {
    return this.terms.maxWaiters;
  }

  protected get hasMembersToSpare(): boolean {
    return false;
  }

  protected tooSlow({ transport, name }: SingleLock): LeaseholdError {
    const why = `the group was not answered within ${this.group.responseTimeout} ms of its wait`;
    return unavailable(transport.connection.address, name, why);
  }

  protected grant(members: readonly Member[]): HoldSet {
    const { outer, terms } = this;
    // The outer level may have been released while this one waited for its turn.
    const reentered = outer?.findable ? outer : undefined;
    const holding = new HoldSet(this.group, members, reentered, terms.lease > 0);
    holding.keepFor(terms.minHold);
    holding.limitTo(terms.task.maxHold);
    this.decided = true;
    this.stopWatching();
    this.outcome.onGranted(holding);
    return holding;
  }

  protected refuse(): void {
    this.rollBack(() => this.outcome.onBusy());
  }

  protected fail(error: unknown): void {
    this.rollBack(() => this.outcome.onFailed(error));
  }

  private get isAdmitted(): boolean {
    return this.clients.every((client) => client.admits(this.terms));
  }

  private rollBack(tellCaller: () => void): void {
    if (this.decided) return;
    this.decided = true;
    this.pendingOutcome = tellCaller;
    void giveBack(this.abandon()).then(() => this.deliver());
  }

  private deliver(): void {
    const { pendingOutcome } = this;
    this.pendingOutcome = undefined;
    this.stopWatching();
    pendingOutcome?.();
  }

  private stopWatching(): void {
    const { timers } = this;
    timers.cancel(this);
    if (this.answerDeadline !== undefined) timers.cancel(this.answerDeadline);
    for (const client of this.clients) client.others.delete(this);
    unwatchAbort(this.terms.signal, this);
  }
}
