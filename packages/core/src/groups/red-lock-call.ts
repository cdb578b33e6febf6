import { isTransient, type LeaseholdError } from '../api/errors.js';
import { contextPlus, findHold } from '../context/context.js';
import type { Context } from '../context/storage.js';
import type { HoldEntry } from '../lease/hold-entry.js';
import type { HoldSet } from '../lease/hold-set.js';
import type { WaitingCall } from '../line/waiting-calls.js';
import type { QueuedCall, TurnQueues } from '../util/turn-queues.js';
import type { SingleLock } from '../lock/single-lock.js';
import { soon, type Timed } from '../util/timers.js';
import { giveBack, GroupCall } from './group-call.js';
import type { Group } from './group.js';

const FIRST_MINORITY_HOLD = 8;
const LONGEST_MINORITY_HOLD = 128;

/** Where one member stands in a call. */
interface Vote {
  readonly lock: SingleLock;
  readonly context: Context | undefined;
  state: 'idle' | 'asked' | 'granted' | 'refused' | 'failed';
  entry?: HoldEntry;
  error?: LeaseholdError;
}

/**
 * Waits on all members at once. A call that has only a minority releases it after a moment, so that
 * rivals cannot deadlock, and asks for those members again at its next grant. It needs no polling
 * and misses no chance, because every majority includes a member that it still waits for.
 */
export class RedLockCall extends GroupCall<Group> implements QueuedCall {
  previous: QueuedCall | undefined = undefined;
  next: QueuedCall | undefined = undefined;
  queue: QueuedCall['queue'] = undefined;
  private votes: Vote[] = [];
  /** While it is in the local queue, it counts as a waiter on each member's client. */
  private queuedFor: (WaitingCall & { readonly resource: SingleLock })[] = [];
  private readonly asking = new AbortController();
  /**
   * Limits, in turn, the wait in the local queue, each time with a minority, and the late grants.
   */
  private timer: Timed | undefined;
  private splits = 0;
  private hold: HoldSet | undefined;

  protected begin(): void {
    const { group, context, terms } = this;
    // Skip the local queue if this thread holds a member, since the calls ahead may be waiting for
    // it.
    const holdsSome = group.locks.some((lock) => lock.isKeyHeldBy(context));
    if (terms.wait === 0 || holdsSome || this.outer !== undefined) return this.onTurn();
    const refusals = group.locks.flatMap(
      (lock) => lock.holds.calls.waiters.refusalOf(lock, terms) ?? [],
    );
    if (refusals.length > group.locks.length - group.needed) return this.fail(refusals[0]);
    if (terms.deadline !== Infinity) this.setTimer(this.timeLeft, () => this.onTurn());
    else if (this.unreached.length > 0)
      this.setTimer(group.responseTimeout, () => this.failIfUnreached());
    this.turns.join(group.lockId, this);
    if (this.turns.firstIn(group.lockId) === this) this.onTurn();
    else this.countAsWaiter();
  }

  onTurn(): void {
    if (this.decided || this.votes.length > 0) return;
    this.clearTimer();
    this.stopCountingAsWaiter();
    const { context, outer, group } = this;
    this.votes =
      outer === undefined
        ? group.locks.map((lock) => ({ lock, context, state: 'idle' }))
        : this.votesToReenter(outer);
    this.askIdle();
  }

  protected abandon(): readonly HoldEntry[] {
    this.stopAsking();
    this.leaveQueue();
    return this.takeGrants();
  }

  /** The call was let in as a whole, and may have to ask a member more than once. */
  protected override get maxWaitersOfMember(): number {
    return Infinity;
  }

  protected override get hasMembersToSpare(): boolean {
    return this.group.locks.length > this.group.needed;
  }

  protected onOverdue(): void {
    const silent = this.inState('asked', 'failed');
    if (silent.length <= this.spare && this.inState('refused').length > 0) this.refuse();
    else this.fail(this.tooSlow(silent[0]?.lock ?? (this.group.locks[0] as SingleLock)));
  }

  /**
   * One call per RedLock asks at a time. Otherwise each member would pass from one local waiter to
   * the next on its own, and once they were out of step none would gather a majority.
   */
  private get turns(): TurnQueues {
    return (this.group.locks[0] as SingleLock).holds.turns;
  }

  private countAsWaiter(): void {
    const { terms } = this;
    this.queuedFor = this.group.locks.map((resource) => ({
      resource,
      terms,
      indexInSet: -1,
      isBlocked: false,
    }));
    for (const call of this.queuedFor) {
      const { waiters } = call.resource.holds.calls;
      waiters.add(call);
      waiters.onBlocked(call);
    }
  }

  private stopCountingAsWaiter(): void {
    for (const call of this.queuedFor.splice(0)) call.resource.holds.calls.waiters.remove(call);
  }

  private leaveQueue(): void {
    this.stopCountingAsWaiter();
    // Start the next call later, or a long queue of calls that all fail would overflow the stack.
    if (this.turns.leave(this)) soon(() => this.turns.firstIn(this.group.lockId)?.onTurn());
  }

  private get unreached(): Group['locks'] {
    return this.group.locks.filter(({ transport }) => !transport.connection.everConnected);
  }

  /** A call with no limit fails fast, even behind one that is waiting for the servers to start. */
  private failIfUnreached(): void {
    const { group, unreached } = this;
    const lock = unreached[0];
    if (lock === undefined || unreached.length <= group.locks.length - group.needed) return;
    this.fail(lock.transport.unreachedError(lock.name));
  }

  /** How many members the call can do without. */
  private get spare(): number {
    return this.votes.length - this.group.needed;
  }

  private inState(...states: Vote['state'][]): Vote[] {
    return this.votes.filter(({ state }) => states.includes(state));
  }

  private votesToReenter(outer: HoldSet): Vote[] {
    return this.group.locks.flatMap((lock) => {
      const entry = outer.members.find(({ lockId }) => lockId === lock.lockId);
      if (entry === undefined) return [];
      // A member that was granted late is missing from the caller's context.
      const isKnown = findHold(this.context, lock.lockId)?.identity === entry.identity;
      const context = isKnown ? this.context : contextPlus(this.context, entry);
      return { lock, context, state: 'idle' };
    });
  }

  private askIdle(): void {
    const idle = this.inState('idle');
    // Mark them all first, since a member can answer before the next one is asked.
    for (const vote of idle) vote.state = 'asked';
    for (const vote of idle) this.ask(vote);
  }

  private ask(vote: Vote): void {
    const { signal } = this.asking;
    if (signal.aborted) return;
    this.takeMember(vote.lock, vote.context, signal, {
      onGranted: (entry: HoldEntry) => this.onGranted(vote, entry),
      onBusy: () => {
        vote.state = 'refused';
        this.tally();
      },
      onFailed: (error) => signal.aborted || this.onFailed(vote, error as LeaseholdError),
    });
  }

  private onGranted(vote: Vote, entry: HoldEntry): void {
    vote.state = 'granted';
    vote.entry = entry;
    if (!this.decided) this.askAgain();
    else if (this.hold?.check() && entry.check()) this.hold.adopt(entry);
    else void giveBack([entry]);
    this.tally();
  }

  /** Asks again for the members that were released, or have run out since they were granted. */
  private askAgain(): void {
    void giveBack(this.takeGrants(({ entry }) => !entry?.check()));
    if (this.inState('granted').length >= this.group.needed) this.win();
    else if (this.timer === undefined)
      this.setTimer(this.minorityHoldTime, () => this.releaseMinority());
    this.askIdle();
  }

  private onFailed(vote: Vote, error: LeaseholdError): void {
    vote.error = error;
    // A member with no limit gives up on a server that it has never reached, which may yet come up.
    const mayComeUp = isTransient(error) && !vote.lock.transport.connection.hasEnded;
    if (mayComeUp && this.timeLeft > 0 && !this.decided) this.ask(vote);
    else vote.state = 'failed';
    this.tally();
  }

  private tally(): void {
    const unanswered = this.inState('asked').length;
    if (this.decided) return unanswered === 0 ? this.clearTimer() : undefined;
    const broken = this.votes.filter(
      ({ state, error, lock }) =>
        state === 'failed' || (error !== undefined && !lock.transport.connection.everConnected),
    );
    if (broken.length > this.spare) {
      this.fail(broken[0]?.error);
      // Let all queued calls try now, so that they fail together rather than one timeout after
      // another.
      this.turns.dismiss(this.group.lockId);
    } else if (this.inState('refused').length > this.spare || unanswered === 0) {
      this.refuse();
    }
  }

  private win(): void {
    const { responseTimeout } = this.group;
    // Accept further members only briefly. One that was gained much later could make up for a lost
    // one, and so hide that a rival had a majority in between.
    this.setTimer(responseTimeout, () => this.stopAsking());
    this.hold = this.grant(this.inState('granted').map(({ entry }) => entry as HoldEntry));
    this.hold.onEnded = () => this.stopAsking();
    this.leaveQueue();
  }

  /**
   * How long to keep a minority. It is random, and longest for whoever has the earliest member, so
   * that in a split vote one rival outlasts the others.
   */
  private get minorityHoldTime(): number {
    const { votes } = this;
    const rank = votes.length - votes.findIndex(({ state }) => state === 'granted');
    const roundTrip = Math.max(...votes.map(({ lock }) => lock.transport.roundTrip));
    return (
      rank *
      (this.timers.backOff(this.splits, FIRST_MINORITY_HOLD, LONGEST_MINORITY_HOLD) + roundTrip)
    );
  }

  private releaseMinority(): void {
    this.splits++;
    void giveBack(this.takeGrants());
  }

  private takeGrants(which: (vote: Vote) => boolean = () => true): HoldEntry[] {
    const votes = this.inState('granted').filter(which);
    for (const vote of votes) vote.state = 'idle';
    return votes.map(({ entry }) => entry as HoldEntry);
  }

  private stopAsking(): void {
    this.clearTimer();
    if (this.inState('asked').length > 0) this.asking.abort();
  }

  private setTimer(delay: number, action: () => void): void {
    this.clearTimer();
    this.timer = this.timers.after(delay, () => {
      this.timer = undefined;
      action();
    });
  }

  private clearTimer(): void {
    if (this.timer !== undefined) this.timers.cancel(this.timer);
    this.timer = undefined;
  }
}
