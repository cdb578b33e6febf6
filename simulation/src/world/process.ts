import type { Random } from '../random.js';
import type { Loop, Scheduled } from './loop.js';

type Phase = 'ticks' | 'timers' | 'input' | 'immediates';

/** How late a timer may run in a process that is not paused. */
export const TIMER_LATENESS = 1;
/** How far a process's clock may be off Redis's. The product allows for 1%. */
export const DRIFT = 0.008;

/** One machine's event loop, clock and distance from Redis, or a worker thread on that machine. */
export class Process {
  state: 'running' | 'paused' | 'dead' = 'running';
  resumedAt = -Infinity;
  /** Whether its clients have been told to close. */
  isClosing = false;
  /** Nothing that it sends or is sent moves before this. */
  cutOffUntil = 0;
  extraLatency = 0;
  /** The main thread of its machine, whose network and clock rate it shares. It may be this one. */
  readonly main: Process;
  readonly workers = new Set<Process>();
  private readonly rate: number;
  private readonly offset: number;
  private backlog: { phase: Phase; action: () => void }[] = [];

  constructor(
    readonly name: string,
    private readonly loop: Loop,
    private readonly random: Random,
    /** The longest that a packet takes one way while nothing is wrong. */
    private readonly latency: number,
    main?: Process,
  ) {
    this.main = main ?? this;
    this.rate = main?.rate ?? 1 + random.pick([-DRIFT, 0, DRIFT]);
    this.offset = random.duration(100, 1e6);
  }

  startWorker(name: string): Process {
    const worker = new Process(name, this.loop, this.random.fork(name), this.latency, this);
    this.workers.add(worker);
    return worker;
  }

  /** Reads this thread's own clock, which has an offset and may drift. */
  now(): number {
    return this.offset + this.loop.now * this.rate;
  }

  /** Converts a reading of this thread's clock to the time of the simulation. */
  timeOf(reading: number): number {
    return (reading - this.offset) / this.rate;
  }

  packetDelay(): number {
    return (this.latency + this.main.extraLatency) * this.random.duration(0.1, 1);
  }

  /** Runs an action now, after the pause, or never. */
  run(phase: Phase, action: () => void): void {
    if (this.state === 'running') action();
    else if (this.state === 'paused') this.backlog.push({ phase, action });
  }

  /**
   * Puts an action off until the thread runs again. It then goes first, in the order of the calls.
   */
  later(action: () => void): void {
    if (this.state === 'running') this.loop.after(0, () => this.run('ticks', action));
    else this.run('ticks', action);
  }

  setTimeout(action: () => void, delay: number): Scheduled {
    const wait = Math.max(delay, 1) / this.rate + this.random.fraction() * TIMER_LATENESS;
    return this.loop.after(wait, () => this.run('timers', action));
  }

  setImmediate(action: () => void): void {
    this.loop.after(0, () => this.run('immediates', action));
  }

  sleep(delay: number): Promise<void> {
    return new Promise((resolve) => this.setTimeout(resolve, delay));
  }

  resume(): void {
    if (this.state !== 'paused') return;
    this.state = 'running';
    this.resumedAt = this.loop.now;
    const backlog = this.backlog.splice(0);
    // Which comes first depends on where in its turn the event loop was stopped.
    const order = ['ticks', ...this.random.sample<Phase>(['timers', 'input'], 2), 'immediates'];
    backlog.sort((a, b) => order.indexOf(a.phase) - order.indexOf(b.phase));
    for (const { phase, action } of backlog) this.loop.after(0, () => this.run(phase, action));
  }
}
