import { leaseClock } from '@leasehold/watchdog';
import type { Timers } from '../engine/timers.js';
import { clientClosed, type LeaseholdError } from '../errors.js';
import { detach } from '../threads/context.js';
import { Batch } from './batch.js';
import type { Connection } from './connection.js';
import { actionFailure, commandFailure, isRefusal, unavailable } from './failures.js';
import { encodeBatch, type Reply, type Script } from './script.js';

// These refuse a whole script because of one key in it.
const BLAMES_ONE_KEY = /NOPERM|TRYAGAIN/;

/** Takes each batch to Redis and back, and sees that every request hears once and on time. */
export class Dispatcher {
  /** Whether writes that win or extend a hold wait for replicas. */
  readonly awaitsReplicas: boolean = false;
  /** How long the latest answered batch took, in milliseconds. */
  roundTrip = 0;
  private readonly unfinished = new Set<Batch>();
  // Held back rather than left in ioredis's queue, which would run them long after their callers left.
  private readonly parked = new Set<Batch>();
  private stopWatching: (() => void) | undefined;
  private connectionError: Error | undefined;
  private onIdle: (() => void) | undefined;
  private closed = false;

  constructor(
    private readonly connection: Connection,
    private readonly timers: Timers,
  ) {}

  createBatch(script: Script, slot: number, needsReplicas: boolean): Batch {
    const batch = new Batch(script, slot, needsReplicas, this.timeOut);
    this.unfinished.add(batch);
    return batch;
  }

  dispatch(batch: Batch): void {
    if (this.closed) return queueMicrotask(() => this.fail(batch, clientClosed));
    this.timers.set(batch, performance.now() + batch.timeout);
    if (this.parked.size === 0 && this.canWrite) this.write(batch, false);
    else this.park(batch);
  }

  /** Calls back once, when nothing is unanswered that could be answered soon. */
  whenIdle(onIdle: () => void): void {
    this.onIdle = onIdle;
    this.checkIdle();
  }

  close(): void {
    this.closed = true;
    for (const batch of [...this.unfinished]) this.fail(batch, clientClosed);
  }

  private get canWrite(): boolean {
    return this.connection.isReady || this.connection.hasEnded;
  }

  private park(batch: Batch): void {
    this.parked.add(batch);
    this.stopWatching ??= this.connection.watchReadiness({
      onSettled: () => detach(() => this.writeParked()),
      onError: (error) => {
        this.connectionError = error;
        if (isRefusal(error)) for (const each of [...this.parked]) this.failWith(each, error);
        this.checkIdle();
      },
    });
  }

  private writeParked(): void {
    if (!this.canWrite) return;
    for (const batch of [...this.parked]) {
      this.unpark(batch);
      this.write(batch, false);
    }
  }

  private unpark(batch: Batch): void {
    if (!this.parked.delete(batch) || this.parked.size > 0) return;
    this.stopWatching?.();
    this.stopWatching = undefined;
  }

  private write(batch: Batch, withSource: boolean): void {
    const { connection } = this;
    const { script, slot } = batch;
    const redis = connection.redis as unknown as Record<
      'eval' | 'evalsha',
      (...args: (string | number)[]) => Promise<unknown[]>
    >;
    const socket = connection.socketFor(slot);
    const args = encodeBatch(withSource ? script.source : script.sha, 'publish', batch.requests);
    if (Number.isNaN(batch.sentAt)) batch.sentAt = leaseClock();

    (withSource ? redis.eval(...args) : redis.evalsha(...args)).then(
      (answers) => {
        batch.mayHaveBeenResent ||= connection.socketFor(slot) !== socket;
        if (batch.finished) this.reportLateReply(batch);
        else this.deliver(batch, answers);
      },
      (error: Error) => {
        batch.mayHaveBeenResent ||= connection.socketFor(slot) !== socket;
        if (batch.finished) this.reportLateReply(batch);
        else if (error.message.startsWith('NOSCRIPT') && !withSource) this.write(batch, true);
        else if (batch.requests.length > 1 && BLAMES_ONE_KEY.test(error.message))
          this.writeSingly(batch);
        else this.failWith(batch, error);
      },
    );
  }

  private writeSingly(batch: Batch): void {
    this.finish(batch);
    for (const single of batch.split()) {
      this.unfinished.add(single);
      this.timers.set(single, batch.alarmAt);
      this.write(single, false);
    }
  }

  private deliver(batch: Batch, answers: unknown[]): void {
    this.finish(batch);
    this.connectionError = undefined;
    this.roundTrip = leaseClock() - batch.sentAt;
    let index = 0;
    for (const { operation, onReply } of batch.requests) {
      const answer = answers[index++] as Reply | string;
      if (typeof answer !== 'string') onReply(undefined, answer, batch);
      // With ioredis's `stringNumbers`, integers arrive as text too.
      else if (/^-?\d+$/.test(answer)) onReply(undefined, Number(answer), batch);
      else onReply(actionFailure(this.connection.address, operation.name, answer), 0, batch);
    }
    this.checkIdle();
  }

  private readonly timeOut = (batch: Batch): void => {
    const why =
      (this.parked.has(batch) && this.connectionError) ||
      `no answer within ${Math.round(batch.timeout)} ms`;
    this.fail(batch, (name) => unavailable(this.connection.address, name, why));
  };

  private failWith(batch: Batch, error: Error): void {
    this.fail(batch, (name) => commandFailure(this.connection.address, name, error));
  }

  private fail(batch: Batch, errorFor: (name: string) => LeaseholdError): void {
    if (batch.finished) return;
    this.finish(batch);
    for (const { operation, onReply } of batch.requests)
      onReply(errorFor(operation.name), 0, batch);
    this.checkIdle();
  }

  private reportLateReply(batch: Batch): void {
    if (!this.closed) for (const { onLateReply } of batch.requests) onLateReply?.();
  }

  private finish(batch: Batch): void {
    batch.finished = true;
    this.timers.cancel(batch);
    this.unfinished.delete(batch);
    this.unpark(batch);
  }

  private checkIdle(): void {
    const { onIdle } = this;
    if (onIdle === undefined) return;
    const unreachable = this.connectionError !== undefined && !this.connection.isReady;
    if (this.unfinished.size > 0 && !unreachable) return;
    this.onIdle = undefined;
    onIdle();
  }
}
