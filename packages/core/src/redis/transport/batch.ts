import type { LeaseholdError } from '../../api/errors.js';
import type { Commander, Failure } from '../driver.js';
import type { Operation, Reply } from '../protocol/operation.js';
import type { Script } from '../protocol/script.js';
import type { Linked } from '../../util/list.js';
import { Timeout, type Timers } from '../../util/timers.js';
import type { Endpoint } from './endpoint.js';
import type { NodeLink } from './node-link.js';
import type { LateCopyGuard } from './late-copy-guard.js';

/** How a request travelled. */
export interface Delivery {
  /** When it was first written, on the lease clock; NaN if it never was, and so cannot have run. */
  readonly sentAt: number;
  /** Whether an earlier copy's outcome is unknown, so that it may have run twice. */
  readonly mayHaveBeenResent: boolean;
  /** Whether some copy of it has had no answer. That copy may have run, or may still run. */
  readonly isInDoubt: boolean;
  /** The request's deadline, so that a follow-up request can use the time that is left. */
  deadlineAt?(now: number): number;
}

/** For an outcome that no request of its own has led to. */
export const UNSENT: Delivery = { sentAt: NaN, mayHaveBeenResent: false, isInDoubt: false };

/** Called once, never synchronously. */
export type OnReply<Result> = (result: Result | LeaseholdError, delivery: Delivery) => void;

export interface Request {
  readonly operation: Operation<unknown>;
  readonly onReply: OnReply<never>;
  /** Called if Redis answers, or the connection fails, after the request has timed out. */
  readonly onLateReply: ((reply: Reply | undefined) => void) | undefined;
}

/** The part of the `Dispatcher` that a batch calls. */
export interface BatchSender {
  readonly timers: Timers;
  onTimeout(batch: Batch): void;
  /** The arguments of the script call. */
  encode(batch: Batch): string[];
}

/** One answer for each request of a batch, from its script's reply. See batch.lua. */
export const answersIn = (reply: unknown): unknown[] => (Array.isArray(reply) ? reply : [reply]);

/** Requests that share one script call, and one timeout. */
export class Batch extends Timeout implements Delivery, Linked<Batch> {
  previous: Batch | undefined = undefined;
  next: Batch | undefined = undefined;
  requests: Request[] = [];
  /** Its size so far, in requests. A request with many arguments counts as several. */
  weight = 0;
  sentAt = NaN;
  mayHaveBeenResent = false;
  /** Whether its latest copy is still unanswered. */
  isOut = false;
  finished = false;
  /** Whether it carries the script itself rather than its hash. */
  withSource = false;
  /** Stops a late copy from running. It is set when a batch with an attempt is first written. */
  lateCopyGuard: LateCopyGuard | undefined = undefined;
  declaredReceipt = false;
  /** How often it has been retried after a temporary failure, and the latest such failure. */
  retries = 0;
  lastFailure: Failure | undefined = undefined;
  redirections = 0;
  /** The node that an ASK has sent it to. */
  askedNode: string | undefined = undefined;
  /** Whether a request in it wins or extends a hold, and so must pass the `GrantGate`. */
  hasGrants = false;
  /** The cluster node that its grants were last meant for. */
  node = '';
  /** When the `GrantGate` last let it be written. */
  gatedAt = 0;
  /** Whether a WAIT follows its latest copy. */
  needsReplicas = false;
  /** Whether it is held back because the primary has just lost its last replica. */
  isPaused = false;
  /** Whether the earlier batches for its keys have finished. See `WriteOrder`. */
  isInOrder = false;
  /** Grants that Redis has made, but that callers must not see until the `GrantGate` agrees. */
  answersOnHold: unknown[] | undefined = undefined;
  /** The connection's count of reconnects when those answers came. */
  reconnectsSeen = 0;
  /** Whether an earlier copy was granted, but its answer had to be dropped and asked for again. */
  isRerun = false;

  constructor(
    readonly script: Script,
    /** The endpoint for which its requests were grouped. For any other, they must be regrouped. */
    public groupedFor: Endpoint | undefined,
    private readonly sender: BatchSender,
  ) {
    super();
  }

  /** The first key of its script call, by which clusters and proxies route it. */
  get mainKey(): string {
    return (this.requests[0] as Request).operation.mainKey;
  }

  get isInDoubt(): boolean {
    return this.isOut || this.mayHaveBeenResent;
  }

  writeTo(commander: Commander): Promise<unknown> {
    const args = this.sender.encode(this);
    if (Number.isNaN(this.sentAt)) this.sentAt = this.timers.clock.leaseNow();
    this.isOut = true;
    return commander.send(this.withSource ? 'eval' : 'evalsha', args);
  }

  /**
   * Writes once the link is ready. Resolves with `undefined` if the batch times out before then.
   */
  async writeToLink(link: NodeLink): Promise<unknown[] | undefined> {
    await link.ready;
    if (this.finished) return undefined;
    return answersIn(await this.writeToOpenLink(link));
  }

  writeToOpenLink(link: NodeLink): Promise<unknown> {
    if (this.askedNode !== undefined) link.send('asking', []).catch(() => undefined);
    return this.writeTo(link);
  }

  /** A new batch for some of the requests, with this one's deadline and history. */
  partOf(requests: Request[], groupedFor: Endpoint): Batch {
    const { sentAt, mayHaveBeenResent, timeout, deadline, isPastHalfTime, retries } = this;
    const progress = { sentAt, mayHaveBeenResent, timeout, deadline, isPastHalfTime, retries };
    const hasGrants = this.hasGrants && requests.some(({ operation }) => operation.needsReplicas);
    const part = new Batch(this.script, groupedFor, this.sender);
    return Object.assign(part, progress, { requests, hasGrants, isRerun: this.isRerun });
  }

  protected get timers(): Timers {
    return this.sender.timers;
  }

  protected onTimeout(): void {
    this.sender.onTimeout(this);
  }
}

/** Hears the outcome of a batch that the `Router` has sent. */
export interface RouteListener {
  /** There are no answers if the batch had timed out before it could be written. */
  readonly onAnswers: (batch: Batch, answers: unknown[] | undefined) => void;
  /** WAIT has answered. This follows `onAnswers` for a batch that has answers on hold. */
  readonly onReplicated: (batch: Batch, replicas: number) => void;
  /** Called in place of `onReplicated` if the replica has gone while WAIT was blocking. */
  readonly onReplicaGone: (batch: Batch) => void;
  /** `isRerouted` means that the next copy will take another route, and so needs no pause. */
  readonly onFailure: (batch: Batch, failure: Failure, isRerouted: boolean) => void;
}
