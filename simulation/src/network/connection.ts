import { CLOSED, Failure, type LinkListener } from '@leasehold/core/dist/internal.js';
import type { Deployment } from '../redis/deployment.js';
import { Refusal, type Reply } from '../redis/reply.js';
import type { Request } from '../redis/request.js';
import { Session } from '../redis/session.js';
import type { Environment } from '../world/environment.js';
import type { Process } from '../world/process.js';
import { Pipe } from './pipe.js';
import { describeExchange, describeRequest } from './requests.js';

/** Is told how far each request and message has come, before the next packet leaves. */
export interface ConnectionObserver {
  onRequest(connection: Connection, stage: 'sent' | 'run' | 'answered', request: Request): void;
  onMessage(
    connection: Connection,
    stage: 'published' | 'heard',
    channel: string,
    message: string,
  ): void;
  onClosed(connection: Connection): void;
}

/** One socket, from a process to whichever server was the primary when it was opened. */
export class Connection {
  readonly outward: Pipe;
  readonly inward: Pipe;
  hasSubscribed = false;
  /** How many packets it has read. */
  heard = 0;
  private session: Session | undefined;
  private unsent = 0;
  private losesRequests = false;
  private losesReplies = false;
  private isOpen = true;
  private readonly unanswered = new Map<Request, (reply: Reply) => void>();

  constructor(
    readonly name: string,
    private readonly world: Environment,
    readonly process: Process,
    deployment: Deployment,
    private readonly listener: LinkListener,
    private readonly observer: ConnectionObserver,
  ) {
    const { loop } = world;
    const delay = (): number =>
      Math.max(process.main.cutOffUntil - loop.now, 0) + process.packetDelay();
    this.outward = new Pipe(loop, delay);
    this.inward = new Pipe(loop, delay, (read) => process.run('input', read));
    this.outward.send(() => this.accept(deployment));
  }

  send(request: Request, onReply: (reply: Reply) => void): void {
    // A fault can block the loop in the middle of a step, whose code runs on. What that code sends
    // must wait for the end of the block.
    if (this.process.state === 'running' && this.unsent === 0) return this.write(request, onReply);
    this.unsent++;
    this.process.later(() => {
      this.unsent--;
      if (this.isOpen) this.write(request, onReply);
    });
  }

  private write(request: Request, onReply: (reply: Reply) => void): void {
    this.world.trace.add(this.name, () => `sends ${describeRequest(request)}`);
    this.hasSubscribed ||= request.words[0] === 'subscribe';
    this.unanswered.set(request, onReply);
    this.observer.onRequest(this, 'sent', request);
    this.outward.send(() => this.losesRequests || this.session?.receive(request));
  }

  /** Closes it from the process's end. What it has sent still arrives, however late. */
  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.observer.onClosed(this);
    this.outward.send(() => this.session?.close());
  }

  /**
   * Breaks it in the network. No more replies arrive, and the process learns of it after `delay`.
   */
  reset({ delay, losesRequests }: { delay: number; losesRequests: boolean }): void {
    this.losesReplies = true;
    this.losesRequests ||= losesRequests;
    this.world.loop.after(delay, () =>
      this.process.run('input', () => this.end('read ECONNRESET')),
    );
  }

  private accept({ primary }: Deployment): void {
    const { loop, trace, events } = this.world;
    if (!primary.isUp) return this.toProcess(() => this.end('connect ECONNREFUSED'));
    this.session = new Session(primary, loop, {
      onReply: (request, reply) => {
        trace.add(primary.name, () => `for ${this.name}: ${describeExchange(request, reply)}`);
        if (!(reply instanceof Refusal)) this.observer.onRequest(this, 'run', request);
        this.toProcess(() => {
          if (!(reply instanceof Refusal)) {
            events.emit('answered', request);
            this.observer.onRequest(this, 'answered', request);
          }
          this.unanswered.get(request)?.(reply);
          this.unanswered.delete(request);
        });
      },
      onMessage: (channel, message) => this.pass(channel, message),
      onKilled: () => this.toProcess(() => this.end(CLOSED)),
    });
    this.toProcess(() => this.listener.onReady());
  }

  private pass(channel: string, message: string): void {
    this.observer.onMessage(this, 'published', channel, message);
    this.toProcess(() => {
      this.world.trace.add(this.name, `hears ${message} on ${channel}`);
      this.observer.onMessage(this, 'heard', channel, message);
      this.listener.onMessage(channel, message);
    });
  }

  private toProcess(read: () => void): void {
    this.inward.send(() => {
      if (this.losesReplies || !this.isOpen) return;
      this.heard++;
      read();
    });
  }

  private end(why: string): void {
    if (!this.isOpen) return;
    this.world.trace.add(this.name, `ends: ${why}`);
    this.close();
    this.listener.onEnd(new Failure('unknown', why));
  }
}
