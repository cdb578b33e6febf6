import { type Clock, systemClock, type Timer } from './clock.js';

/** Something a {@link Scheduler} rings. It can be in one scheduler at a time. */
export abstract class Alarm {
  declare alarmAt: number;
  declare heapIndex: number;

  constructor() {
    // Assigned here, since V8 defines class fields slowly once a class has more than four
    // subclasses.
    this.alarmAt = Infinity;
    this.heapIndex = -1;
  }
}

export interface SchedulerOptions<T> {
  now: () => number;
  ring: (alarm: T) => void;
  /** Whether a set alarm keeps the process running. */
  keepsAlive: boolean;
  /** The source of its timer. */
  clock?: Clock;
}

// Short enough to notice a clock step, and far below setTimeout's limit of 24.8 days.
const LONGEST_SLEEP = 1_000;
// Lets sockets be read between the parts of a large round.
const RINGS_PER_TURN = 2_048;

/** Any number of alarms on one timer: a binary heap ordered by time. */
export class Scheduler<T extends Alarm> {
  private readonly heap: T[] = [];
  private timer: Timer | undefined;
  private timerAt = Infinity;

  readonly clock: Clock;

  constructor(private readonly options: SchedulerOptions<T>) {
    this.clock = options.clock ?? systemClock;
  }

  get alarms(): readonly T[] {
    return this.heap;
  }

  /** Sets an alarm, or moves one that is set. */
  set(alarm: T, at: number): void {
    alarm.alarmAt = at;
    if (alarm.heapIndex < 0) {
      alarm.heapIndex = this.heap.length;
      this.heap.push(alarm);
      if (this.heap.length === 1 && this.options.keepsAlive) this.timer?.ref();
    }
    this.settle(alarm);
    if (at < this.timerAt || this.timer === undefined) this.arm();
  }

  cancel(alarm: T): void {
    const index = alarm.heapIndex;
    if (index < 0) return;
    alarm.heapIndex = -1;
    const last = this.heap.pop() as T;
    if (last !== alarm) {
      last.heapIndex = index;
      this.settle(last);
    } else if (index === 0) {
      // Keep the timer but let the process exit. The next alarm usually comes at once and can reuse
      // it.
      this.timer?.unref();
    }
  }

  /** Drops every alarm, and the timer. */
  clear(): void {
    for (const alarm of this.heap.splice(0)) alarm.heapIndex = -1;
    this.arm();
  }

  private arm(): void {
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
    this.timerAt = Infinity;
    const first = this.heap[0];
    if (first === undefined) return;
    const now = this.options.now();
    const sleep = Math.min(Math.max(Math.ceil(first.alarmAt - now), 0), LONGEST_SLEEP);
    this.timerAt = Math.min(first.alarmAt, now + sleep);
    this.timer = this.clock.setTimeout(this.ringDue, sleep);
    if (!this.options.keepsAlive) this.timer.unref();
  }

  private readonly ringDue = (): void => {
    this.timerAt = -Infinity;
    const now = this.options.now();
    try {
      for (let rung = 0; rung < RINGS_PER_TURN; rung++) {
        const first = this.heap[0];
        if (first === undefined || first.alarmAt > now) break;
        this.cancel(first);
        this.options.ring(first);
      }
    } finally {
      this.arm();
    }
  };

  /** Moves an alarm up or down from its index to where its time belongs. */
  private settle(alarm: T): void {
    const { heap } = this;
    let index = alarm.heapIndex;
    while (index > 0) {
      const parent = heap[(index - 1) >> 1] as T;
      if (parent.alarmAt <= alarm.alarmAt) break;
      index = this.moveInto(index, parent);
    }
    for (let left = 2 * index + 1; left < heap.length; left = 2 * index + 1) {
      let child = heap[left] as T;
      const right = heap[left + 1];
      if (right !== undefined && right.alarmAt < child.alarmAt) child = right;
      if (child.alarmAt >= alarm.alarmAt) break;
      index = this.moveInto(index, child);
    }
    this.moveInto(index, alarm);
  }

  /** Returns the index that the alarm left. */
  private moveInto(index: number, alarm: T): number {
    const vacated = alarm.heapIndex;
    this.heap[index] = alarm;
    alarm.heapIndex = index;
    return vacated;
  }
}
