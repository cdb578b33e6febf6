/** The timers that this package uses. */
export interface TimerSource {
  setTimeout(action: () => void, delay: number): unknown;
  clearTimeout(timer: unknown): void;
  setImmediate(action: () => void): unknown;
}

/** A connection as a {@link SilenceWatch} sees it. */
export interface WatchedConnection {
  /** Whether a reply is outstanding. Silence means nothing otherwise. */
  isWaiting(): boolean;
  /** A count, of bytes or of replies, that rises whenever something arrives. */
  received(): number;
  /** Called when the connection is taken for dead. The watch has stopped by then. */
  onSilent(reason: string): void;
}

// A blocked event loop stretches one check, however long it lasts, and so cannot pass for silence.
const CHECKS = 4;

/**
 * Detects a dead connection, which TCP alone would keep for many minutes. A connection is dead when
 * it owes a reply and has received nothing for `limit` ms. That is noticed within another quarter
 * of `limit`.
 */
export class SilenceWatch {
  private timer: unknown;

  constructor(
    private readonly clock: TimerSource,
    private readonly limit: number,
    private readonly connection: WatchedConnection,
  ) {}

  /** Call this with every request. The watch stops by itself once no reply is outstanding. */
  start(): void {
    if (this.timer === undefined) this.checkLater(0);
  }

  stop(): void {
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
  }

  private checkLater(silentSoFar: number): void {
    const { clock, connection, limit } = this;
    const receivedBefore = connection.received();
    const check = (): void => {
      if (this.timer !== timer) return;
      this.timer = undefined;
      if (!connection.isWaiting()) return;
      const silentChecks = connection.received() === receivedBefore ? silentSoFar + 1 : 0;
      if (silentChecks < CHECKS) this.checkLater(silentChecks);
      else connection.onSilent(`no answer within ${limit} ms`);
    };
    // Node runs timers before it reads sockets, so let it read first: the reply may be there.
    const timer = (this.timer = clock.setTimeout(() => clock.setImmediate(check), limit / CHECKS));
  }
}
