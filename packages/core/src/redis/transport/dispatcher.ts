import { clientClosed, type LeaseholdError } from '../../api/errors.js';
import { detach } from '../../context/context.js';
import { Failure } from '../driver.js';
import { encodeBatch, numberAt, type Reply } from '../protocol/operation.js';
import type { Script } from '../protocol/script.js';
import { groupBy } from '../../util/groups.js';
import { List } from '../../util/list.js';
import { soon, type Timers } from '../../util/timers.js';
import { Batch, type BatchSender, type Delivery, type Request } from './batch.js';
import type { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';
import {
  actionFailure,
  commandFailure,
  driverEnded,
  isRefusal,
  isReplyError,
  isUpstreamFailure,
  notAcknowledged,
  notThroughProxy,
  replicationFailed,
  unavailable,
} from './failures.js';
import { GrantGate } from './grant-gate.js';
import { retryActionFor } from './retry-policy.js';
import { Router } from './router.js';
import { LateCopyGuard } from './late-copy-guard.js';
import { WriteOrder } from './write-order.js';

// An action gets this error in a migrating slot, if an earlier one in its batch deleted its key.
const KEY_HAS_LEFT = /non local key/;
// See `unfinished` in prelude.lua.
const UNFINISHED = 'UNFINISHED';
// `roundTrip` grows by at most this factor per answer, since a busy event loop also delays replies.
const ROUND_TRIP_GROWTH = 1.25;
const FIRST_RETRY_PAUSE = 10;
const LONGEST_RETRY_PAUSE = 200;
// After this many failures to connect, closing no longer waits for a batch.
const RETRIES_OF_AN_OUTAGE = 3;

const isAttempt = ({ operation }: Request): boolean => operation.undoPatience > 0;
const isGrant = ({ operation }: Request): boolean => operation.needsReplicas;
/**
 * False for a request that also frees something, such as a hand-over. Those set `onUnacknowledged`.
 */
const isOnlyGrant = (request: Request): boolean =>
  isGrant(request) && request.operation.onUnacknowledged === undefined;

/** A client can be set to give integers as text too. Any other text is an error. */
function replyIn(answer: unknown): Reply | string {
  return typeof answer === 'string' && /^-?\d+$/.test(answer) ? Number(answer) : (answer as Reply);
}

/** Whether the answer is a grant, as opposed to "busy" or an error. */
function hasWon(request: Request, answer: unknown): boolean {
  const reply = replyIn(answer);
  return isGrant(request) && typeof reply !== 'string' && numberAt(reply, 0) >= 0;
}

/** For a request whose earlier copy may have had an effect that the last answer does not show. */
const deliveryInDoubt = (batch: Batch): Delivery => ({
  sentAt: batch.sentAt,
  mayHaveBeenResent: true,
  isInDoubt: true,
  deadlineAt: (now) => batch.deadlineAt(now),
});

/** Sends and retries batches, and sees that each request is answered once and by its deadline. */
export class Dispatcher implements BatchSender {
  readonly timers: Timers;
  /** How long answered batches have lately taken, in milliseconds. */
  roundTrip = 0;
  private readonly unfinished = new List<Batch>();
  // Batches that wait for the connection. The Redis client's own offline queue would run them long
  // after their callers had given up.
  private readonly parked = new Set<Batch>();
  private readonly router: Router;
  private readonly gate: GrantGate;
  /** Made for the first batch that waits for replicas. */
  private order: WriteOrder | undefined;
  // Dragonfly needs the receipt's key declared in KEYS. This turns false if an ACL that allows only
  // the locks' own keys refuses a batch for that.
  private mayDeclareReceipts = true;
  private connectionError: Failure | undefined;
  private guardCount = 0;
  private onIdle: (() => void) | undefined;
  private closed = false;

  constructor(
    private readonly connection: Connection,
    private readonly clientId: string,
    private readonly onDoubt: (lateCopyGuard: LateCopyGuard) => void,
  ) {
    this.timers = connection.timers;
    this.gate = new GrantGate(connection, (batch) =>
      batch.answersOnHold === undefined ? this.send(batch) : this.judgeAnswers(batch),
    );
    connection.onReplicaChange = () => {
      this.router.onReplicaChange();
      this.gate.wakeAll();
    };
    this.router = new Router(connection, {
      onAnswers: (batch, answers) => this.onAnswers(batch, answers),
      onReplicated: (batch, replicas) => this.onReplicated(batch, replicas),
      onReplicaGone: (batch) => this.rerun(batch),
      onFailure: (batch, failure, isRerouted) => this.onFailure(batch, failure, isRerouted),
    });
  }

  /** Whether nothing is being gathered, sent or awaited. */
  get isIdle(): boolean {
    return this.unfinished.size === 0;
  }

  /** Why the driver cannot connect, if it has said. */
  get whyUnreachable(): Failure | undefined {
    return this.connection.driver.logins?.failure ?? this.connectionError;
  }

  encode(batch: Batch): string[] {
    const { connection } = this;
    const { requests } = batch;
    const attempt = batch.lateCopyGuard ? undefined : requests.find(isAttempt)?.operation;
    if (attempt !== undefined) {
      const id = `${this.clientId}:b${++this.guardCount}`;
      batch.lateCopyGuard = new LateCopyGuard(id, connection, attempt, batch.mainKey);
    }
    // A migrating slot refuses a script that declares a key that is absent.
    const mayMigrate = connection.checksSlots && !connection.endpoint.isDragonfly;
    const isDeclared = !!batch.lateCopyGuard && this.mayDeclareReceipts && !mayMigrate;
    batch.declaredReceipt = isDeclared;
    const guard = batch.lateCopyGuard && { receipt: batch.lateCopyGuard.receipt, isDeclared };
    const { source, sha } = batch.script.textFor(connection.driver.db, !!batch.askedNode);
    const script = batch.withSource ? source : sha;
    return encodeBatch(script, connection.publishCommand, requests, batch.needsReplicas, guard);
  }

  createBatch(script: Script, groupedFor: Endpoint | undefined): Batch {
    const batch = new Batch(script, groupedFor, this);
    this.unfinished.push(batch);
    return batch;
  }

  dispatch(batch: Batch): void {
    if (this.closed) return soon(() => this.fail(batch, clientClosed));
    batch.deadline = this.timers.now() + batch.timeout;
    if (!batch.hasGrants) this.order?.onDispatched(batch);
    this.send(batch);
    // Set the timer after the write, so that Redis is already working meanwhile.
    if (!batch.finished) batch.startClock();
  }

  dispatchAll(batches: readonly Batch[]): void {
    this.router.withCorkedLinks(() => {
      for (const batch of batches) this.dispatch(batch);
    });
  }

  /** Begins to close. Calls back once every batch has finished, or Redis is clearly unreachable. */
  whenIdle(onIdle: () => void): void {
    for (const batch of this.unfinished.toArray()) this.failAttemptsOnHold(batch);
    this.onIdle = onIdle;
    this.checkIdle();
  }

  close(): void {
    this.closed = true;
    for (const batch of this.unfinished.toArray()) this.fail(batch, clientClosed);
    this.router.close();
  }

  private send(batch: Batch): void {
    if (batch.finished) return;
    if (this.parked.size === 0 && this.canWrite) this.write(batch);
    else this.park(batch);
  }

  private get canWrite(): boolean {
    const { connection } = this;
    return connection.admitsRequests() || connection.hasEnded || !!connection.unsupported;
  }

  private park(batch: Batch): void {
    if (this.parked.add(batch).size > 1) return;
    this.connection.watchReadiness({
      onChange: () => detach(() => this.writeParked()),
      onError: (error) => {
        this.connectionError = error;
        if (isRefusal(error)) for (const each of [...this.parked]) this.failWith(each, error);
        this.checkIdle();
      },
    });
  }

  private writeParked(): void {
    if (!this.canWrite) return;
    // Iterate over the live set: writing a grant can park the reconnect checks that it must wait
    // for.
    for (const batch of this.parked) {
      this.unpark(batch);
      this.write(batch);
    }
  }

  private unpark(batch: Batch): void {
    if (this.parked.size === 0 || !this.parked.delete(batch) || this.parked.size > 0) return;
    this.connection.watchReadiness(undefined);
  }

  private write(batch: Batch): void {
    const { connection } = this;
    const { endpoint, address, unsupported } = connection;
    if (unsupported !== undefined) {
      return soon(() => this.fail(batch, (name) => notThroughProxy(address, name, unsupported)));
    }
    if (batch.groupedFor !== endpoint && endpoint.kind !== 'server' && batch.requests.length > 1) {
      const groupOf = ({ operation }: Request): unknown => connection.groupOf(operation.mainKey);
      for (const part of this.divide(batch, groupOf)) this.write(part);
    } else if (batch.hasGrants && !connection.hasEnded) this.writeGrants(batch);
    else this.router.send(batch);
  }

  private writeGrants(batch: Batch): void {
    const precondition = this.gate.beforeWriting(batch);
    batch.needsReplicas = precondition === 'acknowledgement';
    batch.isPaused = precondition === 'pause';
    if (precondition === 'nothing') return this.router.send(batch);

    // A release is never held up by the grants that share its batch.
    const isAffected = batch.isPaused ? isOnlyGrant : isGrant;
    if (!batch.requests.some(isAffected)) return this.router.send(batch);
    if (!batch.requests.every(isAffected)) {
      for (const part of this.divide(batch, isAffected)) this.write(part);
    } else if (!batch.needsReplicas) this.gate.hold(batch);
    else if (batch.isInOrder) this.router.send(batch);
    else {
      this.writeOrder.whenClear(batch, () => {
        batch.isInOrder = true;
        this.send(batch);
      });
    }
  }

  private get writeOrder(): WriteOrder {
    if (this.order !== undefined) return this.order;
    const order = (this.order = new WriteOrder(this.timers.clock));
    for (const batch of this.unfinished.toArray()) {
      // One that is still being gathered has no deadline yet.
      if (!batch.hasGrants && batch.deadline !== Infinity) order.onDispatched(batch);
    }
    return order;
  }

  private onFailure(batch: Batch, given: Failure, isRerouted: boolean): void {
    if (batch.finished) return this.reportLateReply(batch);
    // If the proxy lost its connection to Redis, the outcome is unknown, as when we lose ours.
    const failure = isUpstreamFailure(given) ? new Failure('unknown', given.message) : given;
    const { hasEnded } = this.connection;
    const isOverLink = this.router.usesLink(batch);
    const action = retryActionFor(failure, batch, { isRerouted, isOverLink, hasEnded });
    batch.mayHaveBeenResent ||= failure.outcome === 'unknown' || batch.answersOnHold !== undefined;
    batch.answersOnHold = undefined;
    batch.isOut = false;

    if (action === 'give up') return this.failWith(batch, failure);
    if (action === 'pause') return this.retry(batch, failure);
    if (action === 'add source') batch.withSource = true;
    if (action === 'undeclare receipt') this.mayDeclareReceipts = false;
    const next = action === 'split' ? this.divide(batch, (request) => request) : [batch];
    for (const each of next) this.send(each);
  }

  /** Replaces a batch with one new batch for each group of its requests. */
  private divide(batch: Batch, groupOf: (request: Request) => unknown): Batch[] {
    const groups = groupBy(batch.requests, groupOf);
    const parts = [...groups.values()].map((requests) => this.separate(batch, requests));
    this.finish(batch);
    return parts;
  }

  /** Gives some requests a batch of their own, with the same deadline. */
  private separate(batch: Batch, requests: Request[]): Batch {
    const part = batch.partOf(requests, this.connection.endpoint);
    this.unfinished.push(part);
    part.startClock();
    if (!part.hasGrants) this.order?.onDispatched(part);
    return part;
  }

  private retry(batch: Batch, failure: Failure): void {
    batch.lastFailure = failure;
    const pause = this.timers.backOff(batch.retries++, FIRST_RETRY_PAUSE, LONGEST_RETRY_PAUSE);
    this.timers.after(pause, () => this.send(batch));
    this.checkIdle();
  }

  private onAnswers(batch: Batch, given: unknown[] | undefined): void {
    if (batch.finished || given === undefined) return this.reportLateReply(batch, given);
    batch.isOut = false;
    const answers = given.includes(UNFINISHED) ? this.resumeUnfinished(batch, given) : given;
    if (!batch.hasGrants || batch.requests.length === 0) return this.deliver(batch, answers);
    if (batch.needsReplicas) return this.putOnHold(batch, answers);
    if (this.gate.beforeCounting(batch) === 'nothing') return this.deliver(batch, answers);
    this.putOnHold(batch, answers);
    if (!batch.finished) this.judgeAnswers(batch);
  }

  /** Holds back the answers that are grants, and delivers the others. */
  private putOnHold(batch: Batch, answers: unknown[]): void {
    const { requests } = batch;
    const wins = requests.map((request, index) => hasWon(request, answers[index]));
    batch.requests = requests.filter((_, index) => wins[index]);
    batch.answersOnHold = answers.filter((_, index) => wins[index]);
    batch.reconnectsSeen = this.connection.reconnects.count;
    if (batch.requests.length === 0) this.finish(batch);
    for (const [index, request] of requests.entries()) {
      const { operation } = request;
      const { onUnacknowledged } = operation;
      if (!wins[index]) this.answer(batch, request, answers[index]);
      else if (onUnacknowledged !== undefined) {
        operation.onUnacknowledged = undefined;
        onUnacknowledged(replyIn(answers[index]) as Reply);
      }
    }
    if (this.onIdle !== undefined) this.failAttemptsOnHold(batch);
    this.checkIdle();
  }

  /**
   * A closing client will give these grants back anyway. Fail them now, since waiting for a slow
   * replica would use up the time that is left for that.
   */
  private failAttemptsOnHold(batch: Batch): void {
    const { requests, answersOnHold } = batch;
    if (answersOnHold === undefined || batch.finished) return;
    batch.requests = requests.filter((request) => !isAttempt(request));
    batch.answersOnHold = answersOnHold.filter((_, at) => !isAttempt(requests[at] as Request));
    if (batch.requests.length === 0) this.finish(batch);
    for (const { operation, onReply } of requests.filter(isAttempt)) {
      onReply(clientClosed(operation.name), deliveryInDoubt(batch));
    }
  }

  /** Decides what to do with answers on hold for which no WAIT was sent. */
  private judgeAnswers(batch: Batch): void {
    const precondition = this.gate.beforeCounting(batch);
    // After a reconnect, what we know of replicas may be about another server than the one that
    // answered, so ask again.
    if (batch.reconnectsSeen !== this.connection.reconnects.count) this.rerun(batch);
    else if (precondition === 'nothing') this.deliver(batch, batch.answersOnHold as unknown[]);
    else if (precondition === 'query' || precondition === 'check') this.gate.hold(batch);
    else this.rerun(batch);
  }

  /**
   * Drops the answers on hold and sends the batch again. A grant that Redis still has is confirmed.
   */
  private rerun(batch: Batch): void {
    batch.answersOnHold = undefined;
    batch.isRerun = true;
    this.send(batch);
  }

  /** Sends the unfinished requests again in a new batch, and returns the answers to the rest. */
  private resumeUnfinished(batch: Batch, answers: unknown[]): unknown[] {
    const isUnfinished = (_: unknown, index: number): boolean => answers[index] === UNFINISHED;
    const isDone = (_: unknown, index: number): boolean => answers[index] !== UNFINISHED;
    const rest = this.separate(batch, batch.requests.filter(isUnfinished));
    batch.requests = batch.requests.filter(isDone);
    this.send(rest);
    return answers.filter(isDone);
  }

  private onReplicated(batch: Batch, replicas: number): void {
    if (batch.finished) return;
    if (replicas < (this.connection.replicas?.count ?? 1)) this.failReplication(batch, replicas);
    else if (this.connection.reconnects.holdsBack(batch.mainKey)) this.rerun(batch);
    else this.deliver(batch, batch.answersOnHold as unknown[]);
  }

  private failReplication(batch: Batch, replicas?: number): void {
    const wanted = this.connection.replicas?.count;
    this.fail(batch, (name) =>
      wanted ? replicationFailed(name, wanted, replicas) : notAcknowledged(name, batch.isPaused),
    );
  }

  private deliver(batch: Batch, answers: unknown[]): void {
    batch.isOut = false;
    this.finish(batch);
    this.connectionError = undefined;
    if (batch.hasGrants) this.connection.reconnects.onGrant?.();
    const took = this.timers.clock.leaseNow() - batch.sentAt;
    this.roundTrip =
      this.roundTrip === 0 ? took : Math.min(took, this.roundTrip * ROUND_TRIP_GROWTH + 0.05);
    let index = 0;
    for (const request of batch.requests) this.answer(batch, request, answers[index++]);
    this.checkIdle();
  }

  private answer(batch: Batch, request: Request, answer: unknown): void {
    const { operation, onReply } = request;
    const reply = replyIn(answer);
    // If an attempt is granted again, that is the same grant as the first, so nothing is in doubt.
    const isPlain = !batch.isRerun || (isAttempt(request) && hasWon(request, reply));
    const delivery = isPlain ? batch : deliveryInDoubt(batch);
    if (typeof reply !== 'string') onReply(operation.decode(reply) as never, delivery);
    else if (KEY_HAS_LEFT.test(reply)) {
      const single = this.separate(batch, [request]);
      single.mayHaveBeenResent = true;
      this.retry(single, new Failure('unknown', reply));
    } else onReply(actionFailure(this.connection.address, operation.name, reply), delivery);
  }

  onTimeout(batch: Batch): void {
    if (batch.finished) return;
    const isUnacknowledged = batch.needsReplicas && batch.answersOnHold !== undefined;
    if (isUnacknowledged || (batch.isPaused && !batch.isOut)) return this.failReplication(batch);
    const { cluster, driver } = this.connection;
    if (cluster !== undefined) cluster.refresh();
    else driver.onRequestTimeout?.();
    const why =
      (!batch.isOut && driver.logins?.failure) ||
      (this.parked.has(batch) && this.connectionError) ||
      batch.lastFailure ||
      `no answer within ${Math.round(batch.timeout)} ms`;
    this.fail(batch, (name) => unavailable(this.connection.address, name, why));
  }

  private failWith(batch: Batch, error: Failure): void {
    const { address, driver, hasEnded } = this.connection;
    const why = hasEnded && !isReplyError(error) && driver.whyEnded;
    this.fail(batch, (name) =>
      why ? driverEnded(address, name, why, error) : commandFailure(address, name, error),
    );
  }

  private fail(batch: Batch, errorFor: (name: string) => LeaseholdError): void {
    if (batch.finished) return;
    this.finish(batch);
    // Redis has made the grants that are on hold, even if the error is its refusal of a later query.
    const hasGranted = batch.isRerun || batch.answersOnHold !== undefined;
    const delivery = hasGranted ? deliveryInDoubt(batch) : batch;
    for (const { operation, onReply } of batch.requests)
      onReply(errorFor(operation.name), delivery);
    this.checkIdle();
  }

  private reportLateReply(batch: Batch, answers?: unknown[]): void {
    if (this.closed || Number.isNaN(batch.sentAt)) return;
    for (const [index, { onLateReply }] of batch.requests.entries()) {
      const reply = replyIn(answers?.[index]);
      onLateReply?.(typeof reply === 'string' ? undefined : reply);
    }
  }

  private finish(batch: Batch): void {
    if (batch.finished) return;
    batch.finished = true;
    this.timers.cancel(batch);
    this.unfinished.remove(batch);
    this.unpark(batch);
    this.gate.forget(batch);
    this.order?.onFinished(batch);
    // Block late copies before the callers hear, so that this reaches Redis ahead of their undoing.
    if (batch.lateCopyGuard && batch.isInDoubt && !this.closed) this.onDoubt(batch.lateCopyGuard);
  }

  private checkIdle(): void {
    const { onIdle } = this;
    if (onIdle === undefined) return;
    const unreachable = this.connectionError !== undefined && !this.connection.isReady;
    if (!unreachable) {
      for (const { retries, lastFailure } of this.unfinished.toArray()) {
        if (retries < RETRIES_OF_AN_OUTAGE || isReplyError(lastFailure)) return;
      }
    }
    this.onIdle = undefined;
    onIdle();
  }
}
