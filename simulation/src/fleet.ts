import { detach } from '@leasehold/core/dist/internal.js';
import { type WorkloadName, WORKLOADS } from './workloads/index.js';
import { Task } from './workloads/task.js';
import type { Turn } from './workloads/workload.js';
import { Application } from './world/application.js';
import type { World } from './world/world.js';

/** The applications of a run, and their tasks. One that crashes or closes has a successor. */
export class Fleet {
  readonly applications: Application[] = [];
  private readonly turns: readonly Turn[];
  private readonly working = new Set<Task>();
  private started = 0;

  constructor(
    private readonly world: World,
    workloads: readonly WorkloadName[],
  ) {
    const { plan, random } = world;
    this.turns = workloads.map((name) => WORKLOADS[name].prepare(world, name, random.fork(name)));
    while (this.applications.length < plan.processes) this.applications.push(this.start());
  }

  /** The tasks that have not finished, and still can. */
  get unfinished(): Task[] {
    return [...this.working].filter(({ process }) => process.state !== 'dead');
  }

  replace(application: Application): void {
    this.applications[this.applications.indexOf(application)] = this.start();
  }

  private start(): Application {
    const application = new Application(`p${++this.started}`, this.world);
    const { random, process } = application;
    const turns = this.turns.flatMap((turn) =>
      Array.from({ length: random.between(1, this.world.plan.tasks) }, () => turn),
    );
    for (const [index, turn] of turns.entries()) {
      const name = `${application.name}.${index + 1}`;
      const task = new Task(name, this.world, application, random.fork(name));
      this.working.add(task);
      process.setImmediate(() => void this.run(task, turn));
    }
    return application;
  }

  private async run(task: Task, turn: Turn): Promise<void> {
    const { loop, plan } = this.world;
    const { process, random } = task;
    for (const rush of plan.rushes.filter((time) => time >= loop.now)) {
      await process.sleep(rush - loop.now + random.pick([0, random.duration(1, 100)]));
      for (let left = random.between(1, plan.turns); left > 0 && !process.isClosing; left--) {
        // As a request handler would be, each turn is a flow of its own.
        await detach(() => turn(task.next()));
        if (random.chance(0.5)) await process.sleep(random.duration(1, 30));
      }
    }
    this.working.delete(task);
  }
}
