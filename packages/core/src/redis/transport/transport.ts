import { LeaseholdError } from '../../api/errors.js';
import { detach } from '../../context/context.js';
import type { Failure } from '../driver.js';
import { Keys } from '../protocol/keys.js';
import { Operation, type Reply } from '../protocol/operation.js';
import type { Timed } from '../../util/timers.js';
import type { Delivery, OnReply } from './batch.js';
import { Batcher } from './batcher.js';
import { CleanUps } from './clean-ups.js';
import type { Connection } from './connection.js';
import { Dispatcher } from './dispatcher.js';
import { commandFailure, unavailable } from './failures.js';

// Small enough that Node and Redis work on different batches at the same time.
const BATCH_SIZE = 64;
// Nobody waits on a renewal, so fewer and larger calls are better.
const RENEWAL_BATCH_SIZE = 256;
// A request times out a little early, so that a late timer does not make its call late.
export const TIMEOUT_SHARE = 0.97;
// A request that waits behind another has a little longer, so that the other's error comes first.
const WAITING_SHARE = 0.985;
const UNANSWERED: Delivery = { sentAt: NaN, mayHaveBeenResent: false, isInDoubt: true };

/** Sends a command to one server, for those such as SCAN that no script can run. */
export type Server = (command: string, ...args: string[]) => Promise<unknown>;

/** The engine's way to Redis: batched, bounded in time, and with errors that name their cause. */
export class Transport {
  private readonly dispatcher: Dispatcher;
  private readonly requests: Batcher;
  private readonly renewals: Batcher;
  private readonly cleanUps: CleanUps;
  private readonly timeout: number;
  private receiptCount = 0;

  constructor(
    readonly connection: Connection,
    private readonly clientId: string,
    /** For how long to retry a clean-up if no lease would undo the harm by running out. */
    readonly patience: number,
  ) {
    this.dispatcher = new Dispatcher(connection, clientId, ({ operation, attempt }) =>
      this.cleanUp(operation, attempt.undoPatience),
    );
    this.cleanUps = new CleanUps(connection, connection.timers, (...request) =>
      this.send(...request),
    );
    this.requests = new Batcher(this.dispatcher, connection, BATCH_SIZE, true);
    // Under 'auto', a slow replica must not cost a hold that stands.
    const isAcknowledged = connection.replicas !== undefined;
    this.renewals = new Batcher(this.dispatcher, connection, RENEWAL_BATCH_SIZE, isAcknowledged);
    this.timeout = connection.settings.responseTimeout * TIMEOUT_SHARE;
  }

  get roundTrip(): number {
    return this.dispatcher.roundTrip;
  }

  send<R>(operation: Operation<R>, receive: OnReply<R>, onLateReply?: () => void): void {
    const isNew = !operation.hasReceipt && operation.script.once.has(operation.action);
    const onReply = isNew ? this.addReceipt(operation, receive) : receive;
    this.requests.send({ operation, onReply, onLateReply }, this.timeout);
  }

  /** Wraps `onReply` in one response timeout, for a call that needs more than one request. */
  limited<R>(name: string, onReply: OnReply<R>, onLateReply?: () => void): OnReply<R> {
    const timeout = this.connection.settings.responseTimeout * WAITING_SHARE;
    return this.within(timeout, name, onReply, onLateReply);
  }

  /**
   * Calls back if Redis has still never been reached when `wait` is over. A short wait is given one
   * response timeout to connect. So is one with no limit, since the address may be wrong.
   */
  unlessReached(name: string, wait: number, onUnreached: (error: LeaseholdError) => void): Timed {
    const { connection } = this;
    const least = connection.settings.responseTimeout * WAITING_SHARE;
    const timeout = wait === Infinity ? least : Math.max(wait, least);
    return connection.timers.unlessAnswered(timeout, () => {
      if (!connection.everConnected) onUnreached(this.unreachedError(name));
    });
  }

  /** The error for a call that gives up before Redis has ever been reached. */
  unreachedError(name: string): LeaseholdError {
    const why = this.dispatcher.whyUnreachable ?? 'no answer since the client was made';
    return unavailable(this.connection.address, name, why);
  }

  /**
   * Sends a follow-up to the request `first`. If the caller's wait has ended, at `waitEnd`, the
   * follow-up gets only what is left of the first one's timeout.
   */
  sendFollowUp<R>(
    operation: Operation<R>,
    first: Delivery,
    waitEnd: number,
    onReply: OnReply<R>,
  ): void {
    const now = this.connection.timers.now();
    const timeLeft = Math.max(waitEnd + this.timeout, first.deadlineAt?.(now) ?? 0, now) - now;
    const isShort = timeLeft < this.timeout;
    this.send(operation, isShort ? this.within(timeLeft, operation.name, onReply) : onReply);
  }

  /** `onGone` is for an answer that comes too late to extend the lease, but says that it is lost. */
  sendRenewal(
    operation: Operation<boolean>,
    timeout: number,
    onReply: OnReply<boolean>,
    onGone?: () => void,
  ): void {
    const onLateReply = (reply: Reply | undefined): void => {
      if (reply !== undefined && !operation.decode(reply)) onGone?.();
    };
    this.renewals.send({ operation, onReply, onLateReply }, Math.min(timeout, this.timeout));
  }

  call<R>(operation: Operation<R>): Promise<R> {
    return new Promise((resolve, reject) => {
      this.send(operation, (result) =>
        result instanceof LeaseholdError ? reject(result) : resolve(result),
      );
    });
  }

  /** Sends something that nobody waits for, again and again through an outage of `patience` ms. */
  cleanUp(operation: Operation<unknown>, patience: number, onOver?: () => void): void {
    this.cleanUps.add(operation, patience, onOver);
  }

  /** The servers behind the connection, which must have been ready once. Empty behind a proxy. */
  servers(role: 'primaries' | 'nodes'): Server[] {
    const { connection } = this;
    if (!connection.takesServerCommands) return [];
    const commanders = connection.cluster?.[role].map((node) => () => connection.linkTo(node));
    return (commanders ?? [() => connection.driver]).map(
      (commander) =>
        (command, ...args) =>
          this.bound(detach(() => commander().send(command, args))),
    );
  }

  /** Resolves once `servers` has a cluster's nodes as they are now. */
  async refreshServers(): Promise<void> {
    const { cluster } = this.connection;
    if (cluster !== undefined) await this.bound(cluster.whenFresh());
  }

  /** Gives what has been sent one timeout to finish, then fails the rest. */
  async close(): Promise<void> {
    this.cleanUps.close();
    await new Promise<void>((resolve) => {
      this.connection.timers.after(this.timeout, resolve);
      this.dispatcher.whenIdle(resolve);
    });
    this.dispatcher.close();
    this.connection.close();
  }

  private within<R>(
    timeout: number,
    name: string,
    onReply: OnReply<R>,
    onLateReply?: () => void,
  ): OnReply<R> {
    const { address, timers } = this.connection;
    let isOpen = true;
    const limit = timers.unlessAnswered(timeout, () => {
      if (!isOpen) return;
      isOpen = false;
      onReply(unavailable(address, name, `no answer within ${Math.round(timeout)} ms`), UNANSWERED);
    });
    return (result, delivery) => {
      if (!isOpen) return onLateReply?.();
      isOpen = false;
      timers.cancel(limit);
      onReply(result, delivery);
    };
  }

  private bound(answer: Promise<unknown>): Promise<unknown> {
    const { address, cluster, settings, timers } = this.connection;
    const { responseTimeout } = settings;
    return new Promise((resolve, reject) => {
      const timer = timers.unlessAnswered(responseTimeout, () => {
        reject(unavailable(address, undefined, `no answer within ${responseTimeout} ms`));
      });
      void answer
        .then(resolve, (failure: Failure) => {
          if (failure.outcome !== 'rejected') cluster?.refresh();
          reject(commandFailure(address, undefined, failure));
        })
        .finally(() => timers.cancel(timer));
    });
  }

  /** An operation that is sent again keeps its receipt, and leaves it for copies still to come. */
  private addReceipt<R>(operation: Operation<R>, onReply: OnReply<R>): OnReply<R> {
    const { script, name, mainKey } = operation;
    const id = `${this.clientId}:r${++this.receiptCount}`;
    const receipt = new Keys('', mainKey, this.connection).receipt(id);
    operation.hasReceipt = true;
    operation.keys = [...operation.keys, receipt];
    return (result, delivery) => {
      // After a resend the first copy could still arrive, so leave the receipt until it expires.
      if (!(result instanceof LeaseholdError) && !delivery.mayHaveBeenResent) {
        this.cleanUp(new Operation(script, 'discardReceipt', name, [mainKey, receipt], []), 0);
      }
      onReply(result, delivery);
    };
  }
}
