import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import type { NatMap } from './address.js';
import { listenOnFreePort, LOOPBACK } from './ports.js';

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
    /** The port of the server that it leads to. */
    readonly targetPort: number,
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
  /** For ioredis, to reach every target through this proxy. */
  readonly natMap: NatMap = {};
  port = 0;
  /** Sees each chunk that a client sends, before it is passed on. */
  onRequest: ((text: string, link: ProxiedLink) => void) | undefined;
  private mode: 'open' | 'silent' | 'down' = 'open';
  private replyToDrop: { pattern: RegExp; onDropped: () => void } | undefined;
  private readonly listeners: Server[] = [];
  private readonly silentPorts = new Set<number>();
  private readonly diversions = new Map<number, number>();

  /** Opens a port for each target. {@link port} leads to the first. */
  static async start(...targets: { port: number }[]): Promise<FaultyProxy> {
    const proxy = new FaultyProxy();
    for (const target of targets) {
      const listener = createServer({ noDelay: true }, (client) =>
        proxy.accept(client, proxy.diversions.get(target.port) ?? target.port),
      );
      const port = await listenOnFreePort(listener);
      proxy.listeners.push(listener);
      proxy.natMap[`${LOOPBACK}:${target.port}`] = { host: LOOPBACK, port };
      proxy.port ||= port;
    }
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

  /** Like {@link silence}, for the connections to one target. */
  silenceNode({ port }: { port: number }): void {
    this.silentPorts.add(port);
    for (const link of this.links) if (link.targetPort === port) link.silence();
  }

  /** Cuts the connections to one target, and leads new ones to another until {@link undivert}. */
  divert(from: { port: number }, to: { port: number }): void {
    this.diversions.set(from.port, to.port);
    this.cutNode(from);
  }

  /** Connections that were diverted stay where they are. */
  undivert(): void {
    this.diversions.clear();
  }

  /** Like {@link cut}, for the connections that lead to one target. */
  cutNode({ port }: { port: number }): void {
    for (const link of this.links) if (link.targetPort === port) link.cut();
  }

  restore(): void {
    this.silentPorts.clear();
    this.mode = 'open';
    for (const link of this.links) link.resume();
  }

  /** Lets the next matching request run, then cuts its link instead of passing on the reply. */
  dropReplyTo(pattern: RegExp): Promise<void> {
    return new Promise((onDropped) => (this.replyToDrop = { pattern, onDropped }));
  }

  async stop(): Promise<void> {
    this.goDown();
    await Promise.all(this.listeners.map((listener) => once(listener.close(), 'close')));
  }

  private accept(client: Socket, targetPort: number): void {
    if (this.mode === 'down') return void client.destroy();
    const server = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
    const link = new ProxiedLink(client, server, targetPort);
    this.links.add(link);
    if (this.mode === 'silent' || this.silentPorts.has(targetPort)) link.silence();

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
