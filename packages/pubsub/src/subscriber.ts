import { isReply, Link, type SubscriberConnection } from './link.js';

export interface ChannelListener {
  onMessage(message: string): void;
  /** The subscription began or was interrupted, so a message may have been missed. */
  onStatusChange(): void;
  /** The server will not allow the subscription. The listener has been removed. */
  onSubscriptionRefused(error: Error): void;
}

export interface SubscriberOptions {
  /** Opens a connection: at the first subscription, and again whenever one breaks. */
  connect: () => SubscriberConnection;
  /** How long a heartbeat may go unanswered. */
  responseTimeout: number;
  /** Wraps the creation of sockets and timers, to keep them out of the caller's async context. */
  detach?: (action: () => void) => void;
}

interface Channel {
  readonly name: string;
  readonly listeners: Set<ChannelListener>;
  live: boolean;
}

const FIRST_RECONNECT_PAUSE = 10;
const LONGEST_RECONNECT_PAUSE = 500;
const REFUSAL = /^(NOPERM|NOAUTH|WRONGPASS|ERR unknown command)/;

/** Shares one connection, and one subscription per channel, among any number of listeners. */
export class Subscriber {
  private readonly channels = new Map<string, Channel>();
  private readonly deserted = new Set<Channel>();
  private readonly detach: (action: () => void) => void;
  private link: Link | undefined;
  private reconnectTimer: NodeJS.Timeout | undefined;
  private failures = 0;
  private closed = false;

  constructor(private readonly options: SubscriberOptions) {
    this.detach = options.detach ?? ((action) => action());
  }

  /** Adds a listener. If the channel is not live yet, `onStatusChange` tells when it is. */
  subscribe(name: string, listener: ChannelListener): void {
    if (this.closed) throw new Error('The subscriber is closed');
    const known = this.channels.get(name);
    if (known !== undefined) {
      known.listeners.add(listener);
      return;
    }
    const channel = { name, listeners: new Set([listener]), live: false };
    this.channels.set(name, channel);
    this.detach(() => {
      if (this.link !== undefined) this.request(this.link, channel);
      else if (this.reconnectTimer === undefined) this.connect();
    });
  }

  unsubscribe(name: string, listener: ChannelListener): void {
    const channel = this.channels.get(name);
    if (!channel?.listeners.delete(listener) || channel.listeners.size > 0) return;
    // A turn later: the caller has better things to send first, and may well be back by then.
    if (this.deserted.size === 0) this.detach(() => setImmediate(() => this.dropDeserted()));
    this.deserted.add(channel);
  }

  /** Whether the server has confirmed the subscription, on a connection not known to be broken. */
  isLive(name: string): boolean {
    return this.channels.get(name)?.live ?? false;
  }

  listenerCount(name: string): number {
    return this.channels.get(name)?.listeners.size ?? 0;
  }

  /** Leaves no socket or timer. Listeners are not told. */
  close(): void {
    this.closed = true;
    this.channels.clear();
    this.becomeIdle();
    this.link?.close();
    this.link = undefined;
  }

  private connect(): void {
    this.reconnectTimer = undefined;
    const link = new Link(this.options.connect(), this.options.responseTimeout, {
      onMessage: (name, message) =>
        this.tell(this.channels.get(name), (listener) => listener.onMessage(message)),
      onBroken: () => this.recover(),
    });
    this.link = link;
    for (const channel of this.channels.values()) this.request(link, channel);
  }

  private request(link: Link, channel: Channel): void {
    const current = (): boolean =>
      this.link === link && this.channels.get(channel.name) === channel;
    link.startHeartbeat();
    link.connection.subscribe(channel.name).then(
      () => {
        if (!current()) return;
        this.failures = 0;
        this.setLive(channel, true);
      },
      (error: unknown) => {
        if (!current()) return;
        if (!isReply(error) || !REFUSAL.test(error.message)) return link.break();
        this.remove(channel);
        this.tell(channel, (listener) => listener.onSubscriptionRefused(error));
      },
    );
  }

  private recover(): void {
    this.link = undefined;
    if (this.channels.size === 0) return;
    const pause = Math.min(FIRST_RECONNECT_PAUSE * 2 ** this.failures++, LONGEST_RECONNECT_PAUSE);
    this.reconnectTimer = setTimeout(() => this.connect(), pause);
    for (const channel of [...this.channels.values()]) {
      if (channel.live) this.setLive(channel, false);
    }
  }

  private setLive(channel: Channel, live: boolean): void {
    channel.live = live;
    this.tell(channel, (listener) => listener.onStatusChange());
  }

  private tell(channel: Channel | undefined, news: (listener: ChannelListener) => void): void {
    if (channel === undefined) return;
    for (const listener of [...channel.listeners]) {
      if (channel.listeners.has(listener)) news(listener);
    }
  }

  private dropDeserted(): void {
    for (const channel of this.deserted) {
      if (channel.listeners.size > 0 || this.channels.get(channel.name) !== channel) continue;
      this.remove(channel);
      // If this fails the connection is gone, and the subscription with it.
      this.link?.connection.unsubscribe(channel.name).catch(() => undefined);
    }
    this.deserted.clear();
  }

  private remove(channel: Channel): void {
    this.channels.delete(channel.name);
    if (this.channels.size === 0) this.becomeIdle();
  }

  private becomeIdle(): void {
    this.link?.stopHeartbeat();
    clearTimeout(this.reconnectTimer);
    this.reconnectTimer = undefined;
  }
}
