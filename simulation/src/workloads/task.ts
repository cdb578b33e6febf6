import type { Client, TaskOptions } from '@leasehold/core';
import type { Thread } from '../ledger/call.js';
import type { Resource } from '../ledger/resource.js';
import type { Random } from '../random.js';
import type { Application } from '../world/application.js';
import type { Habit } from '../world/habits.js';
import type { Process } from '../world/process.js';
import type { World } from '../world/world.js';

export interface Patience {
  readonly wait: number;
  readonly signal: AbortSignal | undefined;
}

/** How a task behaves. */
export interface Style {
  readonly habits: readonly Habit[];
  /** Draws the time of a critical section that is not a long hold. */
  readonly work: (random: Random) => number;
}

const usualWork = (random: Random): number => (random.chance(0.8) ? random.duration(1, 20) : 0);

/** One flow of an application, and the choices that it makes. */
export class Task implements Thread {
  readonly process: Process;
  /** Whether it has asked for a `minHold`, within which nothing can be handed off. */
  hasMinHold = false;

  constructor(
    readonly name: string,
    readonly world: World,
    readonly application: Application,
    readonly random: Random,
    private readonly style: Style = { habits: world.plan.habits, work: usualWork },
  ) {
    this.process = application.process;
  }

  /** The same task as another thread, which re-enters nothing that this one has left behind. */
  next(style = this.style): Task {
    return new Task(this.name, this.world, this.application, this.random, style);
  }

  clientOf({ deployment }: Resource): Client {
    return this.application.clients.get(deployment) as Client;
  }

  lacksWorker(maxStall = this.world.plan.settings.maxStall): boolean {
    const isDown = [...this.application.threads.values()].some(
      ({ readyAt }) => readyAt === Infinity,
    );
    return !!maxStall && isDown && this.world.plan.crashesWorkers;
  }

  /** Whether to follow a habit this time. Never, unless the plan has it. */
  tends(habit: Habit, probability: number): boolean {
    return this.style.habits.includes(habit) && this.random.chance(probability);
  }

  /** How long to wait, and what may end that. `mustEnd` is for what may never come. */
  patience(mustEnd = false): Patience {
    const { random } = this;
    const isTimed = mustEnd || this.tends('timed waits', 0.5);
    const wait = isTimed ? Math.ceil(random.duration(1, 5_000)) : Infinity;
    const controller = this.tends('aborts', 0.25) ? new AbortController() : undefined;
    if (controller)
      this.process.setTimeout(() => controller.abort('aborted'), random.duration(1, 300));
    return { wait: this.tends('single attempts', 0.25) ? 0 : wait, signal: controller?.signal };
  }

  /** A `maxStall` and a `maxHold`, if its habits say so. Only a renewed hold takes the first. */
  limits(isRenewed: boolean): Pick<TaskOptions, 'maxStall' | 'maxHold'> {
    const { random } = this;
    const limits: TaskOptions = {};
    if (isRenewed && this.tends('maxStall', 0.3))
      limits.maxStall = random.chance(0.2) ? 0 : this.aboutALease();
    if (this.tends('maxHold', 0.3))
      limits.maxHold = random.pick([random.between(10, 40), this.lease(), this.aboutALease()]);
    return limits;
  }

  lease(): number {
    return Math.ceil(this.random.duration(100, 8_000));
  }

  /** From well within a lease to well beyond one. */
  aboutALease(): number {
    return Math.ceil(this.world.plan.settings.watchdogTimeout * this.random.duration(0.3, 3));
  }

  /** Spends the time of a critical section, which may be none. */
  async work(): Promise<void> {
    const { random, process } = this;
    const longest = Math.min(2 * this.world.plan.settings.watchdogTimeout, 12_000);
    const isLong = this.tends('long holds', 0.08);
    const time = isLong ? random.duration(100, longest) : this.style.work(random);
    if (time > 0) await process.sleep(time);
  }

  /** Makes and records a call that waits for nothing. */
  perform<T>(label: string, resources: readonly Resource[], act: () => Promise<T>) {
    return this.world.ledger.record({ thread: this, label, resources, wait: 0, weight: 0 }, act);
  }
}
