import { leaseClock } from '@leasehold/watchdog';
import type { Linked } from '../engine/list.js';
import { Command, Redis } from 'ioredis';
import { Timed } from '../engine/timers.js';
import type { LeaseholdError } from '../errors.js';
import { encodeBatch, type Operation, type Reply, type Script } from './script.js';

/** How a request travelled. */
export interface Delivery {
  /** When it was first written, on the lease clock; NaN if it never was, and so cannot have run. */
  readonly sentAt: number;
  /** Whether the connection changed while it was out, so that it may have run twice. */
  readonly mayHaveBeenResent: boolean;
}

/** Called once, never synchronously. With an error, the reply is meaningless. */
export type OnReply = (error: LeaseholdError | undefined, reply: Reply, delivery: Delivery) => void;

export interface Request {
  readonly operation: Operation;
  readonly onReply: OnReply;
  /** Called if the request turns out to have ended after it was reported as timed out. */
  readonly onLateReply: (() => void) | undefined;
}

type ScriptCommand = 'eval' | 'evalsha';
type ScriptRunner = Record<ScriptCommand, (...args: string[]) => Promise<unknown[]>>;

function runScript(redis: object, name: ScriptCommand, args: string[]): Promise<unknown[]> {
  // A mock, or another copy of ioredis, would not know our Command.
  if (!(redis instanceof Redis)) return (redis as ScriptRunner)[name](...args);
  // Given to the constructor, the arguments are flattened and converted: a tenth of a lock's cost.
  const command = new Command(name, [], { replyEncoding: 'utf8' });
  command.args = args;
  return redis.sendCommand(command) as Promise<unknown[]>;
}

/** Requests that share one script call, and one timeout. */
export class Batch extends Timed implements Delivery, Linked<Batch> {
  previous: Batch | undefined = undefined;
  next: Batch | undefined = undefined;
  requests: Request[] = [];
  sentAt = NaN;
  mayHaveBeenResent = false;
  finished = false;
  timeout = Infinity;
  deadline = Infinity;
  /** How often it has been put off by something that may pass, and by what last. */
  setbacks = 0;
  lastSetback: Error | undefined = undefined;
  redirections = 0;
  /** The answers to `requests`, while they wait for replicas. */
  answersOnHold: unknown[] | undefined = undefined;

  constructor(
    readonly script: Script,
    readonly slot: number,
    readonly needsReplicas: boolean,
    private readonly onTimeout: (batch: Batch) => void,
  ) {
    super();
  }

  onAlarm(): void {
    // After a stall, timers run before sockets are read: give the reply that turn.
    setImmediate(this.onTimeout, this);
  }

  writeTo(redis: object, withSource: boolean, publishCommand: string, db = 0): Promise<unknown[]> {
    const { source, sha } = this.script.textFor(db);
    const first = withSource ? source : sha;
    const args = encodeBatch(first, publishCommand, this.requests, this.needsReplicas);
    if (Number.isNaN(this.sentAt)) this.sentAt = leaseClock();
    return runScript(redis, withSource ? 'eval' : 'evalsha', args);
  }

  /** A batch of one of the requests, as far along as this one. */
  only(request: Request): Batch {
    const single = new Batch(this.script, this.slot, this.needsReplicas, this.onTimeout);
    single.requests.push(request);
    single.sentAt = this.sentAt;
    single.mayHaveBeenResent = this.mayHaveBeenResent;
    single.timeout = this.timeout;
    single.deadline = this.deadline;
    single.setbacks = this.setbacks;
    return single;
  }
}
