import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort, listen, LOOPBACK } from './ports.js';

/** One direction of a link. While it is held, bytes pile up, as they do in TCP's buffers. */
class Lane {
  private backlog: Buffer[] | undefined;

  constructor(private readonly destination: Socket) {}

  hold(): void {
    this.backlog ??= [];
  }

  resume(): void {
    const backlog = this.backlog ?? [];
    this.backlog = undefined;
    for (const chunk of backlog) this.pass(chunk);
  }

  pass(chunk: Buffer): void {
    if (this.backlog) this.backlog.push(chunk);
    else this.destination.write(chunk);
  }
}

/** One client connection through a {@link FaultyProxy}. */
export class ProxiedLink {
  readonly requests: Lane;
  readonly replies: Lane;
  isSubscriber = false;
  /** Set to cut the link in place of the next reply that is not NOSCRIPT. */
  onReplyDropped: (() => void) | undefined;

  constructor(
    private readonly client: Socket,
    private readonly server: Socket,
  ) {
    this.requests = new Lane(server);
    this.replies = new Lane(client);
  }

  silence(): void {
    this.requests.hold();
    this.replies.hold();
  }

  resume(): void {
    this.requests.resume();
    this.replies.resume();
  }

  cut(): void {
    this.client.destroy();
    this.server.destroy();
  }
}

/** A TCP proxy on loopback that breaks connections for real. */
export class FaultyProxy {
  readonly host = LOOPBACK;
  readonly links = new Set<ProxiedLink>();
  port = 0;
  /** Sees each chunk that a client sends, before it is passed on. */
  onRequest: ((text: string, link: ProxiedLink) => void) | undefined;
  private mode: 'open' | 'silent' | 'down' = 'open';
  private replyToDrop: { pattern: RegExp; onDropped: () => void } | undefined;
  private readonly server = createServer({ noDelay: true }, (client) => this.accept(client));

  private constructor(private readonly targetPort: number) {}

  static async start(target: { port: number }): Promise<FaultyProxy> {
    const proxy = new FaultyProxy(target.port);
    proxy.port = await listen(proxy.server, await freePort());
    return proxy;
  }

  get url(): string {
    return `redis://${this.host}:${this.port}`;
  }

  /** Cuts every connection. Clients can reconnect. */
  cut(): void {
    for (const link of this.links) link.cut();
  }

  /** Cuts every connection, and each new one, until {@link restore}. */
  goDown(): void {
    this.mode = 'down';
    this.cut();
  }

  /** Passes nothing on any connection, old or new, until {@link restore}. */
  silence(): void {
    this.mode = 'silent';
    for (const link of this.links) link.silence();
  }

  restore(): void {
    this.mode = 'open';
    for (const link of this.links) link.resume();
  }

  /** Lets the next matching request run, then cuts its link instead of passing on the reply. */
  dropReplyTo(pattern: RegExp): Promise<void> {
    return new Promise((onDropped) => (this.replyToDrop = { pattern, onDropped }));
  }

  async stop(): Promise<void> {
    this.goDown();
    await once(this.server.close(), 'close');
  }

  private accept(client: Socket): void {
    if (this.mode === 'down') return void client.destroy();
    const server = connect({ host: LOOPBACK, port: this.targetPort, noDelay: true });
    const link = new ProxiedLink(client, server);
    this.links.add(link);
    if (this.mode === 'silent') link.silence();

    client.on('data', (chunk) => {
      const text = chunk.toString('latin1');
      link.isSubscriber ||= /\r\ns?subscribe\r\n/i.test(text);
      if (this.replyToDrop?.pattern.test(text)) {
        link.onReplyDropped = this.replyToDrop.onDropped;
        this.replyToDrop = undefined;
      }
      this.onRequest?.(text, link);
      link.requests.pass(chunk);
    });
    server.on('data', (chunk) => {
      if (!link.onReplyDropped || chunk.includes('NOSCRIPT')) return link.replies.pass(chunk);
      link.cut();
      link.onReplyDropped();
    });
    for (const socket of [client, server]) {
      socket.on('error', () => undefined);
      socket.on('close', () => {
        link.cut();
        this.links.delete(link);
      });
    }
  }
}
