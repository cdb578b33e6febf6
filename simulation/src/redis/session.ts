import type { Loop, Scheduled } from '../world/loop.js';
import type { Process } from '../world/process.js';
import { Refusal, type Reply } from './reply.js';
import type { Server } from './server.js';

export interface Request {
  readonly words: readonly string[];
  readonly sender: Process;
  /** When its first copy left. */
  readonly sentAt: number;
}

/** The far end of a connection. */
export interface Peer {
  onReply(request: Request, reply: Reply): void;
  onMessage(channel: string, message: string): void;
  onKilled(): void;
}

const DEMOTED = new Refusal(
  'UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)',
);
const WAIT_ON_REPLICA = new Refusal('ERR WAIT cannot be used with replica instances.');

/** A server's side of one connection. It takes requests in order, and WAIT holds up the rest. */
export class Session {
  readonly channels = new Set<string>();
  private readonly backlog: Request[] = [];
  /** The server's offset after this session's last write, which is all that WAIT covers. */
  private written = 0;
  private blocked: { request: Request; timeout: Scheduled } | undefined;

  constructor(
    private readonly server: Server,
    private readonly loop: Loop,
    readonly peer: Peer,
  ) {
    server.sessions.add(this);
  }

  receive(request: Request): void {
    this.backlog.push(request);
    this.proceed();
  }

  onAcknowledged(): void {
    if (this.replicas > 0) this.unblock(this.replicas);
  }

  onDemoted(): void {
    if (this.blocked === undefined) return;
    this.close();
    this.unblock(DEMOTED);
    this.peer.onKilled();
  }

  kill(): void {
    this.close();
    this.peer.onKilled();
  }

  close(): void {
    this.server.sessions.delete(this);
  }

  private get replicas(): number {
    return Number(this.server.acknowledged >= this.written);
  }

  private proceed(): void {
    while (this.blocked === undefined && this.server.sessions.has(this)) {
      const request = this.backlog.shift();
      if (request === undefined) return;
      if (request.words[0] === 'wait') this.wait(request);
      else this.peer.onReply(request, this.run(request));
    }
  }

  private run(request: Request): Reply {
    const { server, channels } = this;
    const [command, channel = ''] = request.words;
    if (command === 'subscribe') return channels.add(channel).size;
    if (command === 'unsubscribe') return Number(channels.delete(channel));
    const { offset } = server;
    const reply = server.execute(request);
    if (server.offset > offset) this.written = server.offset;
    return reply;
  }

  private wait(request: Request): void {
    if (this.server.database.isReadOnly) return this.peer.onReply(request, WAIT_ON_REPLICA);
    if (this.replicas > 0) return this.peer.onReply(request, this.replicas);
    const timeout = this.loop.after(Number(request.words[2]), () => this.unblock(0));
    this.blocked = { request, timeout };
  }

  private unblock(reply: Reply): void {
    if (this.blocked === undefined) return;
    const { request, timeout } = this.blocked;
    this.blocked = undefined;
    timeout.cancel();
    this.peer.onReply(request, reply);
    this.proceed();
  }
}
