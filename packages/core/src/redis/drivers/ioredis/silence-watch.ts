import type { Socket } from 'node:net';
import type { Clock, Timer } from '@leasehold/watchdog';
import type { Redis } from 'ioredis';

// The event loop can be blocked through one look, but not through several.
const LOOKS = 4;

/**
 * Replaces a silent connection, which TCP alone would keep for many minutes. ioredis's own
 * `socketTimeout` would also drop a healthy one after a blocked loop, with its replies unread.
 */
export class SilenceWatch {
  private timer: Timer | undefined;
  private socket: Socket | undefined;
  private bytesRead = 0;
  private silentLooks = 0;

  constructor(
    private readonly redis: Redis,
    private readonly longestSilence: number,
    private readonly clock: Clock,
  ) {
    redis.on('connect', () => this.onWritten());
    redis.on('close', () => this.stop());
  }

  onWritten(): void {
    if (this.timer !== undefined) return;
    this.hasHeard();
    this.silentLooks = 0;
    this.lookLater();
  }

  stop(): void {
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
  }

  private lookLater(): void {
    this.timer = this.clock.setTimeout(() => this.look(), this.longestSilence / LOOKS);
    this.timer.unref();
  }

  private look(): void {
    if (this.redis.commandQueue.length === 0) return this.stop();
    this.silentLooks = this.hasHeard() ? 0 : this.silentLooks + 1;
    if (this.silentLooks < LOOKS) return this.lookLater();
    this.stop();
    this.socket?.destroy(new Error(`no answer within ${this.longestSilence} ms`));
  }

  private hasHeard(): boolean {
    const { socket, bytesRead } = this;
    // A client that could never connect has none.
    this.socket = this.redis.stream;
    this.bytesRead = this.socket?.bytesRead ?? 0;
    return this.socket !== socket || this.bytesRead !== bytesRead;
  }
}
