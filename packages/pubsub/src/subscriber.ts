import { isReply, Link, type SubscriberConnection } from './link.js';
import type { TimerSource } from './silence-watch.js';

/** Hears one or more channels. */
export interface ChannelListener {
  /** Something was published. */
  onMessage(message: string): void;
  /** The subscription began or was interrupted, so a message may have been missed. */
  onStatusChange(): void;
  /** The server will not allow the subscription. The listener has been removed. */
  onSubscriptionRefused(error: Error): void;
}

/** How a {@link Subscriber} reaches its servers. */
export interface SubscriberOptions {
  /** Opens a connection: at a shard's first subscription, and again after it throws or one breaks. */
  connect: (shard: string) => SubscriberConnection;
  /** Names the server that has a channel now. Each gets one connection. By default all share one. */
  shardOf?: (channel: string) => string;
  /** Called when a connection breaks, which may mean that `shardOf` is out of date. */
  onBroken?: () => void;
  /** How long a heartbeat may go unanswered. */
  responseTimeout: number;
  /** Wraps the creation of sockets and timers, to keep them out of the caller's async context. */
  detach?: (action: () => void) => void;
  /** The default is the global timers. */
  clock?: TimerSource;
}

interface Channel {
  readonly name: string;
  readonly listeners: Set<ChannelListener>;
  /** Absent while it waits for a reconnection. */
  link: Link | undefined;
  live: boolean;
}

const FIRST_RECONNECT_PAUSE = 10;
const LONGEST_RECONNECT_PAUSE = 500;
const REFUSAL = /^(NOPERM|NOAUTH|WRONGPASS|ERR unknown command|unsupported command)/;

/** Shares one connection per server, and one subscription per channel, among any number of listeners. */
export class Subscriber {
  private readonly channels = new Map<string, Channel>();
  private readonly unused = new Set<Channel>();
  private readonly detach: (action: () => void) => void;
  private readonly clock: TimerSource;
  private readonly links = new Map<string, Link>();
  private reconnectTimer: unknown;
  private failures = 0;
  private closed = false;

  constructor(private readonly options: SubscriberOptions) {
    this.detach = options.detach ?? ((action) => action());
    // eslint-disable-next-line no-restricted-globals -- The default. Core gives its own.
    this.clock = options.clock ?? globalThis;
  }

  /** Adds a listener. If the channel is not live yet, `onStatusChange` tells when it is. */
  subscribe(name: string, listener: ChannelListener): void {
    if (this.closed) throw new Error('The subscriber is closed');
    const known = this.channels.get(name);
    if (known !== undefined) {
      known.listeners.add(listener);
      return;
    }
    const channel = { name, listeners: new Set([listener]), link: undefined, live: false };
    this.channels.set(name, channel);
    this.detach(() => this.place(channel));
  }

  /** Removes a listener. The subscription ends with its last. */
  unsubscribe(name: string, listener: ChannelListener): void {
    const channel = this.channels.get(name);
    if (!channel?.listeners.delete(listener) || channel.listeners.size > 0) return;
    // Unsubscribe a turn later. The caller's other requests are more urgent, and it may soon be
    // back.
    if (this.unused.size === 0) this.detach(() => this.clock.setImmediate(() => this.dropUnused()));
    this.unused.add(channel);
  }

  /** Whether the server has confirmed the subscription, on a connection not known to be broken. */
  isLive(name: string): boolean {
    return this.channels.get(name)?.live ?? false;
  }

  /** How many listeners a channel has. */
  listenerCount(name: string): number {
    return this.channels.get(name)?.listeners.size ?? 0;
  }

  /** Subscribes afresh on new connections, for when `connect` or `shardOf` would now answer otherwise. */
  reconnect(): void {
    for (const link of [...this.links.values()]) link.break();
  }

  /** Leaves no socket or timer. Listeners are not told. */
  close(): void {
    this.closed = true;
    this.channels.clear();
    this.cancelReconnection();
    for (const link of this.links.values()) link.close();
    this.links.clear();
  }

  private place(channel: Channel): void {
    const shard = this.options.shardOf?.(channel.name) ?? '';
    let link = this.links.get(shard);
    if (link === undefined && this.reconnectTimer === undefined) link = this.connect(shard);
    if (link !== undefined) this.request(link, channel);
  }

  private connect(shard: string): Link | undefined {
    let connection: SubscriberConnection;
    try {
      connection = this.options.connect(shard);
    } catch {
      this.reconnectLater();
      return undefined;
    }
    const link: Link = new Link(connection, this.clock, this.options.responseTimeout, {
      onMessage: (name, message) =>
        this.notify(this.channels.get(name), (listener) => listener.onMessage(message)),
      onBroken: () => this.recover(shard, link),
    });
    this.links.set(shard, link);
    return link;
  }

  private request(link: Link, channel: Channel): void {
    const current = (): boolean =>
      channel.link === link && this.channels.get(channel.name) === channel;
    channel.link = link;
    link.channelCount++;
    link.startHeartbeat();
    link
      .send((connection) => connection.subscribe(channel.name))
      .then(
        () => {
          if (!current()) return;
          this.failures = 0;
          this.setLive(channel, true);
        },
        (error: unknown) => {
          if (!current()) return;
          if (!isReply(error) || !REFUSAL.test(error.message)) return link.break();
          this.remove(channel);
          this.notify(channel, (listener) => listener.onSubscriptionRefused(error));
        },
      );
  }

  private recover(shard: string, link: Link): void {
    this.links.delete(shard);
    const orphans = [...this.channels.values()].filter((channel) => channel.link === link);
    if (orphans.length === 0) return;
    for (const channel of orphans) channel.link = undefined;
    this.reconnectLater();
    for (const channel of orphans) if (channel.live) this.setLive(channel, false);
  }

  private reconnectLater(): void {
    this.options.onBroken?.();
    if (this.reconnectTimer !== undefined) return;
    const pause = Math.min(FIRST_RECONNECT_PAUSE * 2 ** this.failures++, LONGEST_RECONNECT_PAUSE);
    this.reconnectTimer = this.clock.setTimeout(() => {
      this.reconnectTimer = undefined;
      for (const channel of this.channels.values()) if (!channel.link) this.place(channel);
    }, pause);
  }

  private setLive(channel: Channel, live: boolean): void {
    channel.live = live;
    this.notify(channel, (listener) => listener.onStatusChange());
  }

  private notify(
    channel: Channel | undefined,
    callback: (listener: ChannelListener) => void,
  ): void {
    if (channel === undefined) return;
    for (const listener of [...channel.listeners]) {
      if (channel.listeners.has(listener)) callback(listener);
    }
  }

  private dropUnused(): void {
    for (const channel of this.unused) {
      if (channel.listeners.size > 0 || this.channels.get(channel.name) !== channel) continue;
      this.remove(channel);
      // If this fails the connection is gone, and the subscription with it.
      channel.link
        ?.send((connection) => connection.unsubscribe(channel.name))
        .catch(() => undefined);
    }
    this.unused.clear();
  }

  private remove(channel: Channel): void {
    this.channels.delete(channel.name);
    if (channel.link && --channel.link.channelCount === 0) channel.link.stopHeartbeat();
    if (this.channels.size === 0) this.cancelReconnection();
  }

  private cancelReconnection(): void {
    this.clock.clearTimeout(this.reconnectTimer);
    this.reconnectTimer = undefined;
  }
}
