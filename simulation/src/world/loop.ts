import { Heap } from 'heap-js';

// Node runs ticks and promise jobs between immediates, so many can share one turn of its loop.
const STEPS_PER_TURN = 128;

export class Scheduled {
  constructor(
    readonly at: number,
    readonly order: number,
    public action: (() => void) | undefined,
  ) {}

  cancel(): void {
    this.action = undefined;
  }
}

export interface LoopObserver {
  /** All that the last step set off has run. Returns whether to go on. */
  afterStep(): boolean;
  /** The clock has moved to the next step, which has not run yet. */
  onTimePassed(): void;
}

/** Virtual time, in milliseconds. A step is one scheduled action, and takes no time. */
export class Loop {
  now = 0;
  steps = 0;
  private scheduled = 0;
  private readonly queue = new Heap<Scheduled>((a, b) => a.at - b.at || a.order - b.order);

  at(time: number, action: () => void): Scheduled {
    const step = new Scheduled(Math.max(time, this.now), this.scheduled++, action);
    this.queue.push(step);
    return step;
  }

  after(delay: number, action: () => void): Scheduled {
    return this.at(this.now + delay, action);
  }

  /** Each step is a real macrotask, so that promises and `nextTick` keep Node's own order. */
  run(observer: LoopObserver): Promise<void> {
    return new Promise((resolve) => {
      let queued = 1;
      let isOver = false;
      const turn = (): void => {
        if (isOver) return;
        if (--queued === 0) for (; queued < STEPS_PER_TURN; queued++) setImmediate(turn);
        isOver = !observer.afterStep() || !this.step(observer);
        if (isOver) resolve();
      };
      setImmediate(turn);
    });
  }

  private step(observer: LoopObserver): boolean {
    let next = this.queue.pop();
    while (next !== undefined && next.action === undefined) next = this.queue.pop();
    if (next === undefined) return false;
    if (next.at > this.now) {
      this.now = next.at;
      observer.onTimePassed();
    }
    this.steps++;
    next.action?.();
    return true;
  }
}
