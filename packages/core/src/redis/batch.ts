import { Timed } from '../engine/timers.js';
import type { LeaseholdError } from '../errors.js';
import type { Operation, Reply, Script } from './script.js';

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

/** Requests that share one script call, and one timeout. */
export class Batch extends Timed implements Delivery {
  readonly requests: Request[] = [];
  sentAt = NaN;
  mayHaveBeenResent = false;
  finished = false;
  timeout = Infinity;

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

  /** One batch per request, each as far along as this one. */
  split(): Batch[] {
    return this.requests.map((request) => {
      const single = new Batch(this.script, this.slot, this.needsReplicas, this.onTimeout);
      single.requests.push(request);
      single.sentAt = this.sentAt;
      single.mayHaveBeenResent = this.mayHaveBeenResent;
      single.timeout = this.timeout;
      return single;
    });
  }
}
