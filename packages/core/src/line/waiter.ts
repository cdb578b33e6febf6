import { trustedUntil } from '@leasehold/watchdog';
import { clientClosed, isTransient, LeaseholdError, wroteNothing } from '../api/errors.js';
import type { Events } from '../context/events.js';
import type { Names } from '../redis/protocol/names.js';
import type { Operation } from '../redis/protocol/operation.js';
import { type Delivery, type OnReply, UNSENT } from '../redis/transport/batch.js';
import { unavailable } from '../redis/transport/failures.js';
import { TIMEOUT_SHARE, type Transport } from '../redis/transport/transport.js';
import { unwatchAbort, watchAbort } from '../util/abort-watch.js';
import { Timed, type Timers } from '../util/timers.js';
import type { Line } from './line.js';
import type { OpenCalls } from './open-calls.js';
import { Place, placeNameOf } from './place.js';
import type { Attempt, AttemptResult, ReleaseResult } from './results.js';
import type { Terms } from './terms.js';
import { tickTolerance, USUAL_DELAY } from './once-per-tick.js';
import { ASLEEP, type Queued, type WaitQueue } from './wait-queue.js';
import type { Grant, Outcome, Resource } from './resource.js';
import type { WaitingCall } from './waiting-calls.js';
import { isAsGoodAsNew, mayStartUnasked } from './whole-lease.js';

/** What a client's waiters share. */
export interface WaiterParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly calls: OpenCalls;
  readonly events: Events;
}

/**
 * One call's wait, from first attempt to outcome. Its {@link WaitQueue} says when to attempt. The
 * last word is always Redis's answer to this very caller, so an outage never reads as "busy".
 */
export class Waiter extends Timed implements Attempt, Queued, WaitingCall {
  previous: Queued | undefined = undefined;
  next: Queued | undefined = undefined;
  indexInSet = -1;
  owner: string;
  readonly ttl: number;
  staying: boolean;
  wakeUpsSeen = ASLEEP;
  isDue = false;
  isBlocked = false;
  arrival = 0;
  private attempting = false;
  private queue: WaitQueue | undefined = undefined;
  private place: Place | undefined = undefined;
  /** Whether the loop has found no answer yet, when one was overdue. */
  private isOverdue = false;
  /** Set for a call that began before Redis had ever been reached, or makes an attempt after its last. */
  private answerLimit: Timed | undefined = undefined;
  private hasReportedOutage = false;
  private ended = false;

  constructor(
    private readonly client: WaiterParts,
    readonly resource: Resource,
    readonly terms: Terms,
    /** 0 for something that is not leased. */
    private readonly lease: number,
    private readonly outcome: Outcome<Grant>,
  ) {
    super();
    this.owner = this.newOwner();
    this.ttl = Math.max(lease, terms.leastTtl);
    this.staying = terms.wait > 0;
  }

  /** There is a queue if the caller will wait. */
  start(queue: WaitQueue | undefined): void {
    const { terms } = this;
    this.client.calls.waiters.add(this);
    watchAbort(terms.signal, this);
    if (queue === undefined) return this.endWait();
    if (terms.deadline !== Infinity) this.timers.set(this, terms.deadline);
    if (!this.transport.connection.everConnected) this.limitFirstConnection();
    this.queue = queue;
    queue.join(this);
    if (this.wakeUpsSeen === ASLEEP && !this.ended) this.client.calls.waiters.onBlocked(this);
  }

  get size(): number {
    return this.resource.line?.options.size ?? 1;
  }

  get hasPlace(): boolean {
    return this.place?.isStored ?? false;
  }

  get mayStartAtOnce(): boolean {
    const { lease, leastTtl } = this.terms;
    const isPlain =
      lease === 0 && leastTtl === 0 && this.resource.line?.options.serves === 'at once';
    // A count of replicas promises that they know of this very holder.
    return isPlain && !this.transport.connection.replicas;
  }

  attempt(follows = false): void {
    const { queue, resource } = this;
    if (this.place === undefined && !queue?.isInLine && !queue?.yields) {
      return this.send(resource.acquire?.(this) ?? this.line.acquire(this), 0);
    }
    this.send(this.line.acquire(this, this.updatePlace(follows, false)), 0);
  }

  onGrantedDirectly(term: number): boolean {
    const { owner, place } = this;
    if (!place?.startsAtOnce || term !== this.ttl || this.awaitsReplicas) return false;
    // The message may come from another server than the one that requests will now reach.
    const { isReady, reconnects } = this.transport.connection;
    if (!isReady || !reconnects.isSettledSince(place.since)) return false;
    const freshAt = this.timers.clock.leaseNow();
    const sentAt = place.since;
    if (!mayStartUnasked(freshAt - sentAt, term)) return false;
    this.accept({ owner, value: 0, sentAt, term, freshAt, streakEnd: 0, cameByLine: true });
    return true;
  }

  /** There is a `result` if the grant came from an attempt of its own. */
  accept(grant: Grant, result?: AttemptResult): void {
    const { queue } = this;
    this.forgetPlace();
    this.queue = undefined;
    queue?.onGranted(this, Math.max(grant.term, this.ttl), result);
    this.end(!grant.isAnswer);
    this.outcome.onGranted(grant);
  }

  takeOver(holder: string, streakEnd: number, onRelease: OnReply<ReleaseResult>): void {
    const operation = this.line.handOver(holder, this, this.updatePlace(false, streakEnd > 0));
    let release: ReleaseResult | undefined;
    // Only the grant waits for replicas. A release that found nothing is reported with its
    // delivery, which alone tells a lost lock from a request that ran twice.
    operation.onUnacknowledged = (reply) => {
      if (release !== undefined) return;
      release = operation.decode(reply).release;
      if (release.wasHeld) onRelease(release, UNSENT);
    };
    this.send(operation.replicated(), streakEnd, (result, delivery) => {
      if (release?.wasHeld) return;
      onRelease(release ?? (result instanceof LeaseholdError ? result : result.release), delivery);
    });
  }

  onAlarm(): void {
    if (this.staying) this.endWait();
    // After a stall, timers run before sockets are read: give the answer that turn.
    else this.timers.clock.setImmediate(() => (this.isOverdue = true));
  }

  /** Each call has a limit of its own, so that it neither ends nor waits for those in its queue. */
  private limitFirstConnection(): void {
    const { resource, terms, transport } = this;
    if (resource.isElection) return;
    this.answerLimit = transport.unlessReached(resource.name, terms.wait, (error) =>
      this.cancel(error),
    );
  }

  /** One last attempt, unless one is already out. */
  private endWait(): void {
    const overdueAt = this.terms.deadline + tickTolerance(this.terms);
    if (overdueAt !== Infinity) this.timers.set(this, overdueAt);
    this.staying = false;
    if (this.attempting) return;
    this.leaveQueue();
    this.attempt();
  }

  onClosing(): void {
    const { name, lockId } = this.resource;
    if (!this.client.calls.admits(this.terms, lockId)) this.cancel(clientClosed(name));
  }

  wakeQueue(): void {
    this.queue?.wake();
  }

  cancel(reason: unknown): void {
    if (this.ended) return;
    this.end();
    this.outcome.onFailed(reason);
  }

  private get timers(): Timers {
    return this.client.calls.timers;
  }

  private get transport(): Transport {
    return this.client.transport;
  }

  private newOwner(): string {
    return this.resource.newOwner?.() ?? this.client.names.newOwner();
  }

  private get line(): Line {
    return this.resource.line as Line;
  }

  /** The release that writes a direct grant does not wait for replicas, so its claim must. */
  private get awaitsReplicas(): boolean {
    return this.transport.connection.awaitsReplicas(this.line.options.keys()[0] as string);
  }

  /** Brings its place up to date for an attempt in line. */
  private updatePlace(follows: boolean, goesNext: boolean): Place {
    const { queue } = this;
    const place = (this.place ??= this.newPlace());
    place.joins = !!queue?.isInLine && queue.wantsPlace(this);
    place.joins ||= queue !== undefined && place.isStored;
    place.arrival = this.arrival;
    place.follows = follows;
    place.next = goesNext;
    place.heard = !follows && !!queue?.subscription?.takeNewsOfOutsider();
    place.yields = queue?.yields ?? false;
    if (queue !== undefined) queue.yields = false;
    if (Number.isNaN(place.since)) place.since = this.timers.clock.leaseNow();
    return place;
  }

  private newPlace(): Place {
    const isWorthIt = this.queue?.subscription?.holdsBriefly ?? false;
    const startsAtOnce = isWorthIt && this.mayStartAtOnce && !this.awaitsReplicas;
    return new Place(this.ttl, this.line.options.serves !== 'by call', startsAtOnce);
  }

  private forgetPlace(): void {
    if (!this.place?.isStored) return;
    this.place.isStored = false;
    this.queue?.placed?.delete(placeNameOf(this.owner));
  }

  private send<R extends AttemptResult>(
    operation: Operation<R>,
    streakEnd: number,
    first?: OnReply<R>,
  ): void {
    const { owner, place, queue } = this;
    this.attempting = true;
    if (this.resource.undo !== undefined) operation.undoPatience = this.undoPatience;
    if (place?.joins && queue !== undefined) {
      place.isStored = true;
      (queue.placed ??= new Map()).set(placeNameOf(owner), this);
    }
    this.transport.send(
      operation,
      (result, delivery) => {
        first?.(result, delivery);
        this.attempting = false;
        if (result instanceof LeaseholdError) this.onError(result, delivery);
        else if (result.isGranted) this.onWon(result, delivery, streakEnd);
        else this.onRefused(result, delivery);
      },
      // An owner is kept only after an attempt that wrote nothing, and a later one may have won with it.
      () => owner === this.owner || this.undo(owner),
    );
  }

  private onWon(result: AttemptResult, delivery: Delivery, streakEnd: number): void {
    const { sentAt } = delivery;
    if (this.ended) return this.undo(this.owner);
    if (result.isAnswer) return this.onHeld(result, delivery, sentAt, streakEnd);
    const age = this.lease > 0 ? this.ageOf(sentAt) : 0;
    const renewal = this.isLate(age) && this.resource.renew?.(this.owner, this.lease);
    const why = this.whyTooLittleIsLeft(age, !!renewal) ?? this.whyTooLateForTick(sentAt);
    if (why !== undefined) return this.onError(this.unavailable(why), delivery);
    if (renewal) return this.renewFirst(renewal, result, delivery);
    this.onHeld(result, delivery, sentAt, streakEnd);
  }

  /** The answer was read late, as after a blocked event loop. Code must not start on what is left. */
  private renewFirst(renewal: Operation<boolean>, result: AttemptResult, grant: Delivery): void {
    this.attempting = true;
    const { transport, terms } = this;
    transport.sendFollowUp(renewal.replicated(), grant, terms.deadline, (isHeld, { sentAt }) => {
      this.attempting = false;
      if (this.ended) return this.undo(this.owner);
      const age = this.ageOf(sentAt);
      const why = isHeld ? this.whyTooLittleIsLeft(age, false) : 'its grant was lost at once';
      if (isHeld === true && why === undefined) return this.onHeld(result, grant, sentAt, 0);
      this.disown();
      const error = isHeld instanceof LeaseholdError ? isHeld : this.unavailable(why as string);
      this.onError(error, UNSENT);
    });
  }

  /** `sentAt` is when the lease was last asked for. */
  private onHeld(result: AttemptResult, grant: Delivery, sentAt: number, streakEnd: number): void {
    const { transport, owner, lease: term } = this;
    const { value, isAnswer, confirmation, cleanUp } = result;
    // A confirmation spends a ticket, so a grant that is about to be refused goes back to it.
    const refusal = confirmation && this.outcome.refusal?.();
    if (refusal !== undefined) {
      this.disown();
      return this.cancel(refusal);
    }
    if (cleanUp && !grant.mayHaveBeenResent) transport.cleanUp(cleanUp, 0);
    if (confirmation) transport.cleanUp(confirmation, this.undoPatience);
    const cameByLine = this.arrival > 0;
    this.accept(
      { owner, value, isAnswer, sentAt, term, freshAt: sentAt, streakEnd, cameByLine },
      result,
    );
  }

  /** A fixed lease can be as short as a round trip, and asking again would then gain nothing. */
  private isLate(age: number): boolean {
    const { lease } = this;
    return lease > 0 && !isAsGoodAsNew(age, lease) && (this.terms.lease === 0 || age > USUAL_DELAY);
  }

  private ageOf(sentAt: number): number {
    return this.timers.clock.leaseNow() - sentAt;
  }

  private unavailable(why: string): LeaseholdError {
    return unavailable(this.transport.connection.address, this.resource.name, why);
  }

  private whyTooLittleIsLeft(age: number, willBeRenewed: boolean): string | undefined {
    const { lease } = this;
    if (lease === 0) return undefined;
    if (age >= trustedUntil(0, lease)) {
      return `its answer took longer than the lease of ${lease} ms`;
    }
    if (willBeRenewed || age < lease / 2 || !this.isLate(age)) return undefined;
    return `its answer took most of the lease of ${lease} ms`;
  }

  private whyTooLateForTick(sentAt: number): string | undefined {
    const tolerance = tickTolerance(this.terms);
    if (this.staying || tolerance === Infinity) return undefined;
    const overdue = this.timers.now() - this.terms.deadline;
    if (!this.isOverdue && overdue - this.ageOf(sentAt) <= tolerance) return undefined;
    return `it was granted ${Math.round(overdue)} ms late, when another's lease or minHold for the same tick could be over`;
  }

  private onRefused(result: AttemptResult, delivery: Delivery): void {
    this.hasReportedOutage = false;
    if (result.arrival > 0) this.arrival = result.arrival;
    else if (result.arrival === 0) this.forgetPlace();
    // The place may have gone to a grant that was then forced open, and whose message is yet to come.
    if (result.hadLostPlace) (this.place as Place).startsAtOnce = false;
    if (delivery.mayHaveBeenResent) {
      // The first copy may still be on its way, and win. Its place goes with the old owner.
      this.isDue = this.hasPlace;
      this.disown();
    }
    if (this.ended) return this.withdraw();
    if (result.error !== undefined) return this.cancel(result.error);
    if (this.staying) {
      this.client.calls.waiters.onBlocked(this);
      return this.queue?.onRefused(this, result);
    }
    if (result.isOnOffer) return this.takeOffer();
    this.end();
    this.outcome.onBusy();
  }

  /**
   * The wait ended while that attempt was out, and a free lock must not be called busy. The further
   * attempt gets only what is left of the call's one response timeout.
   */
  private takeOffer(): void {
    const { timers, terms } = this;
    const { responseTimeout } = this.transport.connection.settings;
    const left = terms.deadline + responseTimeout * TIMEOUT_SHARE - timers.now();
    if (this.answerLimit !== undefined) timers.cancel(this.answerLimit);
    this.answerLimit = timers.unlessAnswered(Math.max(left, USUAL_DELAY), () =>
      this.cancel(this.unavailable(`no answer within ${responseTimeout} ms of the wait's end`)),
    );
    this.endWait();
  }

  private onError(error: LeaseholdError, delivery: Delivery): void {
    const isClean = error.code === 'KEY_CONFLICT' || (wroteNothing(error) && !delivery.isInDoubt);
    if (!Number.isNaN(delivery.sentAt) && !isClean) this.disown();
    if (this.ended) this.withdraw();
    else if (!isTransient(error) || !this.staying) this.cancel(error);
    else if (this.transport.connection.hasEnded) this.queue?.failAll(error);
    else this.outlast(error);
  }

  /** A candidate has no deadline at which its caller would hear of an outage, so it tells of each. */
  private outlast(outage: LeaseholdError): void {
    this.queue?.onOutage(this);
    if (!this.resource.isElection || this.hasReportedOutage) return;
    this.hasReportedOutage = true;
    this.client.events.emit('error', outage);
  }

  /** The attempt may have run, or may yet. A new owner keeps its clean-up away from a later grant. */
  private disown(): void {
    this.undo(this.owner);
    this.forgetPlace();
    this.owner = this.newOwner();
    if (this.place !== undefined) this.place.since = NaN;
  }

  /** Takes back whatever an attempt by `owner` has won, or may yet. */
  private undo(owner: string): void {
    if (this.place !== undefined) this.leaveLine(owner, this.place);
    // Leaving frees what could have been granted directly, and so whatever else that owner has.
    const operation = this.place?.lease ? undefined : this.resource.undo?.(owner);
    if (operation) this.transport.cleanUp(operation, this.undoPatience);
  }

  private leaveLine(owner: string, place: Place): void {
    const operation = this.line.leave({ owner, ttl: this.ttl, staying: false }, place);
    this.transport.cleanUp(operation, this.ttl || this.transport.patience);
  }

  private get undoPatience(): number {
    return this.resource.undoPatience ?? (this.ttl || this.transport.patience);
  }

  private withdraw(): void {
    if (!this.place?.isStored) return;
    this.leaveLine(this.owner, this.place);
    this.forgetPlace();
  }

  private end(wasGranted = false): void {
    this.ended = true;
    this.client.calls.waiters.remove(this, wasGranted);
    this.timers.cancel(this);
    if (this.answerLimit !== undefined) this.timers.cancel(this.answerLimit);
    unwatchAbort(this.terms.signal, this);
    // With an attempt out, the clean-up follows its reply so that it cannot overtake it.
    if (!this.attempting) this.withdraw();
    this.leaveQueue();
  }

  private leaveQueue(): void {
    const { queue } = this;
    queue?.placed?.delete(placeNameOf(this.owner));
    this.queue = undefined;
    queue?.leave(this, this.client.calls.isDismissing);
  }
}
