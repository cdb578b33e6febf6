import { Timed, type Timers } from '../util/timers.js';

// How soon it notices what nobody tells it: a lease has run out, or the user's client has closed.
const LOOK_INTERVAL = 1_000;

/**
 * Keeps the process alive while something is held. No socket does that, so it is an alarm among the
 * client's timers, as every request and every wait has one.
 */
export class KeepAlive extends Timed {
  constructor(
    private readonly timers: Timers,
    private readonly isNeeded: () => boolean,
  ) {
    super();
  }

  start(): void {
    if (this.heapIndex < 0) this.onAlarm();
  }

  stop(): void {
    this.timers.cancel(this);
  }

  onAlarm(): void {
    if (this.isNeeded()) this.timers.set(this, this.timers.now() + LOOK_INTERVAL);
  }
}
