import { SilenceWatch, type TimerSource } from './silence-watch.js';

/** A connection as a subscriber uses it. It must not reconnect by itself. */
export interface SubscriberConnection {
  subscribe(channel: string): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
  ping(): Promise<unknown>;
  disconnect(): void;
  on(event: 'message', listener: (channel: string, message: unknown) => void): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
  on(event: 'end', listener: () => void): unknown;
}

export interface LinkEvents {
  onMessage(channel: string, message: string): void;
  /** Called at most once, after which the link is closed. */
  onBroken(): void;
}

const LONGEST_HEARTBEAT_INTERVAL = 1_000;

/** Whether the server answered with this error, as opposed to not answering. */
export function isReply(error: unknown): error is Error {
  return error instanceof Error && error.name === 'ReplyError';
}

/** One connection. It sends pings, since a dead connection looks like an idle one. */
export class Link {
  /** How many channels use it. */
  channelCount = 0;
  private closed = false;
  /** Set for as long as the heartbeat runs, even while a ping is out. */
  private timer: unknown;
  private readonly silence: SilenceWatch;
  private firstAnswer: Promise<unknown> | undefined;

  constructor(
    private readonly connection: SubscriberConnection,
    private readonly clock: TimerSource,
    private readonly responseTimeout: number,
    private readonly events: LinkEvents,
  ) {
    // It runs only from a ping to its answer.
    this.silence = new SilenceWatch(clock, responseTimeout, {
      isWaiting: () => true,
      received: () => 0,
      onSilent: () => this.break(),
    });
    connection.on('message', (channel, message) => {
      if (!this.closed) events.onMessage(channel, String(message));
    });
    // Commands fail with the same error, and 'end' follows if it is fatal.
    connection.on('error', () => undefined);
    connection.on('end', () => this.break());
  }

  /**
   * Keeps commands in order. ioredis queues those given while it connects, but writes those given
   * during its handshake at once, ahead of the queue. So the rest wait for the first one's answer.
   */
  send(command: (connection: SubscriberConnection) => Promise<unknown>): Promise<unknown> {
    if (this.firstAnswer !== undefined)
      return this.firstAnswer.then(() => command(this.connection));
    const answer = command(this.connection);
    this.firstAnswer = answer.catch(() => undefined);
    return answer;
  }

  startHeartbeat(): void {
    if (this.timer === undefined) this.pingLater();
  }

  stopHeartbeat(): void {
    this.silence.stop();
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
  }

  break(): void {
    if (this.closed) return;
    this.close();
    this.events.onBroken();
  }

  close(): void {
    this.closed = true;
    this.stopHeartbeat();
    this.connection.disconnect();
  }

  private pingLater(): void {
    this.silence.stop();
    const interval = Math.min(this.responseTimeout, LONGEST_HEARTBEAT_INTERVAL);
    this.timer = this.clock.setTimeout(() => this.ping(), interval);
  }

  private ping(): void {
    const { timer } = this;
    this.silence.start();
    const answered = (): void => {
      if (this.timer === timer) this.pingLater();
    };
    // Even a refusal shows that the server is there.
    this.connection.ping().then(answered, (error) => isReply(error) && answered());
  }
}
