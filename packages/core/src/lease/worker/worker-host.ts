import type { Clock } from '@leasehold/watchdog';
import type { ErrorCode } from '../../api/errors.js';
import type { Threads, WorkerPort } from '../../redis/driver.js';
import { quote } from '../../util/quote.js';
import type { FromWorker, ToWorker } from './messages.js';

// A thread that cannot start, or dies as soon as it has, is not tried more often than this.
const RESTART_PAUSE = 2_000;

/** Why holds cannot be renewed through a stall. */
export interface WorkerFault {
  readonly code: ErrorCode;
  readonly reason: string;
}

/** A client, as the worker's host sees it. */
export interface HostedClient {
  /** A new worker has started, and must be told everything again. */
  onWorkerStarted(): void;
  onWorkerDied(why: string): void;
  onRenewalFailure(message: string): void;
}

const hosts = new WeakMap<Threads, WorkerHost>();

/** Runs the one worker thread that a process's clients share, for as long as one of them is open. */
export class WorkerHost {
  /** Why no worker runs. It is cleared once one reports that it is ready. */
  fault: WorkerFault | undefined;
  private worker: WorkerPort | undefined;
  private isReady = false;
  private nextStartAt = -Infinity;
  /**
   * Weak, so that a client that is dropped unclosed can be collected. Its holds' timers keep it
   * alive.
   */
  private readonly clients = new Map<string, WeakRef<HostedClient>>();
  private readonly dropped = new FinalizationRegistry<string>((id) => void this.remove(id));
  private readonly warned = new Set<string>();

  private constructor(
    private readonly threads: Threads,
    private readonly clock: Clock,
  ) {}

  static of(threads: Threads, clock: Clock): WorkerHost {
    const host = hosts.get(threads) ?? new WorkerHost(threads, clock);
    hosts.set(threads, host);
    return host;
  }

  add(clientId: string, client: HostedClient): void {
    this.clients.set(clientId, new WeakRef(client));
    this.dropped.register(client, clientId);
  }

  async remove(clientId: string): Promise<void> {
    const { worker, clients } = this;
    if (!clients.delete(clientId)) return;
    if (clients.size > 0) return this.post({ type: 'leave', clientId });
    this.worker = this.fault = undefined;
    this.nextStartAt = -Infinity;
    await worker?.stop();
  }

  /**
   * Starts a worker if there is none. It comes up by itself, even if this thread blocks at once.
   */
  start(): void {
    if (this.worker !== undefined || this.clock.now() < this.nextStartAt) return;
    try {
      const worker: WorkerPort = this.threads.start({
        onMessage: (message) => worker === this.worker && this.receive(message as FromWorker),
        onExit: (why) => worker === this.worker && this.onDied(why),
      });
      this.worker = worker;
      this.isReady = false;
    } catch (error) {
      return this.giveUp('INVALID_ARGUMENT', `it cannot start: ${(error as Error).message}`);
    }
    for (const client of this.clients.values()) client.deref()?.onWorkerStarted();
  }

  post(message: ToWorker): void {
    this.worker?.post(message);
  }

  /** Says each reason once, however many clients and holds it affects. */
  warn({ reason }: WorkerFault): void {
    if (this.warned.has(reason)) return;
    this.warned.add(reason);
    process.emitWarning(
      "Holds are renewed only while the event loop runs, for want of the watchdog's worker " +
        `thread: ${reason}`,
      { code: 'LEASEHOLD_NO_WORKER' },
    );
  }

  private receive(message: FromWorker): void {
    if (message.type === 'trouble') {
      return this.clients.get(message.clientId)?.deref()?.onRenewalFailure(message.message);
    }
    this.isReady = true;
    this.fault = undefined;
  }

  private onDied(why: string): void {
    const now = this.clock.now();
    this.worker = undefined;
    if (!this.isReady || now < this.nextStartAt) {
      return this.giveUp('REDIS_UNAVAILABLE', `it ended as it started: ${quote(why)}.`);
    }
    this.start();
    this.nextStartAt = now + RESTART_PAUSE;
    for (const client of [...this.clients.values()]) client.deref()?.onWorkerDied(why);
  }

  private giveUp(code: ErrorCode, reason: string): void {
    this.fault = { code, reason };
    this.nextStartAt = this.clock.now() + RESTART_PAUSE;
  }
}
