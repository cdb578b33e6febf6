import { Alarm, type Clock, Scheduler } from '@leasehold/watchdog';

/** Something with one alarm, set by the clock's `now`. */
export abstract class Timed extends Alarm {
  abstract onAlarm(): void;
}

/** A time limit for an answer, which does not blame the other side for a blocked event loop. */
export abstract class Timeout extends Timed {
  timeout = Infinity;
  deadline = Infinity;
  isPastHalfTime = false;

  /** The limit has passed, and what had arrived by then has been read. */
  protected abstract onTimeout(): void;
  protected abstract readonly timers: Timers;

  /** Set `timeout` and `deadline` first. */
  startClock(): void {
    this.timers.set(this, this.deadline - (this.isPastHalfTime ? 0 : this.timeout / 2));
  }

  onAlarm(): void {
    // Node runs timers before it reads sockets, so let it read first: the answer may be there.
    if (this.isPastHalfTime) return this.timers.clock.setImmediate(() => this.onTimeout());
    this.deadline = this.deadlineAt(this.timers.now());
    this.isPastHalfTime = true;
    this.startClock();
  }

  /**
   * The deadline, moved back if the event loop was blocked well past half time. The answer may need
   * round trips, such as a reconnect, that could not be made meanwhile.
   */
  deadlineAt(now: number): number {
    const wasBlocked = !this.isPastHalfTime && this.deadline - now < this.timeout / 4;
    return wasBlocked ? now + this.timeout / 2 : this.deadline;
  }
}

class Limit extends Timeout {
  constructor(
    protected readonly timers: Timers,
    protected readonly onTimeout: () => void,
  ) {
    super();
  }
}

class Delayed extends Timed {
  constructor(readonly onAlarm: () => void) {
    super();
  }
}

export interface Random {
  /** At least 0, and less than 1. */
  fraction(): number;
  uuid(): string;
}

/** A client's alarms. They alone keep the process running, for as long as one is set. */
export class Timers extends Scheduler<Timed> {
  constructor(
    clock: Clock,
    readonly random: Random,
  ) {
    super({ now: () => clock.now(), ring: (timed) => timed.onAlarm(), keepsAlive: true, clock });
  }

  now(): number {
    return this.clock.now();
  }

  /** Whether the client has nothing held, awaited or in flight. */
  get isIdle(): boolean {
    return this.alarms.length === 0;
  }

  after(delay: number, action: () => void): Timed {
    const delayed = new Delayed(action);
    this.set(delayed, this.now() + delay);
    return delayed;
  }

  /**
   * Calls back when a {@link Timeout} from now has passed. It may still do so just after a cancel.
   */
  unlessAnswered(timeout: number, onTimeout: () => void): Timed {
    const limit = new Limit(this, onTimeout);
    limit.timeout = timeout;
    limit.deadline = this.now() + timeout;
    limit.startClock();
    return limit;
  }

  /** A pause that doubles with each failure. The jitter keeps processes from retrying in step. */
  backOff(failures: number, first = 20, longest = 500): number {
    return Math.min(first * 2 ** failures, longest) * (0.5 + this.random.fraction() / 2);
  }
}

/** A clock whose timers keep no process alive. */
export function inBackground(
  clock: Clock,
): Pick<Clock, 'setTimeout' | 'clearTimeout' | 'setImmediate'> {
  return {
    setTimeout: (action, delay) => {
      const timer = clock.setTimeout(action, delay);
      timer.unref();
      return timer;
    },
    clearTimeout: (timer) => clock.clearTimeout(timer),
    setImmediate: (action) => clock.setImmediate(action),
  };
}

/** Like `queueMicrotask`, but fake timers cannot hold it up. */
export function soon(action: () => void): void {
  void Promise.resolve().then(action);
}
