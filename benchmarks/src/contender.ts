import { DEFAULT_LEASE } from './adapters/adapter.js';
import { Failure, type FailureKind, printable } from './failure.js';
import type { Library } from './libraries.js';
import type { RedisUnderTest } from './redis-under-test.js';
import type { Bench, Sample, Scenario, Variant } from './scenarios/scenario.js';
import type { SpareWorkers } from './spare-workers.js';
import { WorkerProcess } from './worker-process.js';

/** One library in one auto-pipelining setting: its processes, and what they have measured. */
export class Contender implements Bench {
  readonly samples: Sample[] = [];
  readonly notes = new Map<string, number>();
  failure: { kind: FailureKind; message: string } | undefined;
  /** Its library's other setting did better, so it runs no more rounds. */
  dropped = false;
  private readonly processes: WorkerProcess[];

  constructor(
    readonly library: Library,
    readonly autoPipelining: boolean,
    private readonly scenario: Scenario,
    readonly redis: RedisUnderTest,
    readonly timeout: number,
    private readonly spares: SpareWorkers,
  ) {
    this.processes = spares.take(this.owner);
  }

  private get owner(): string {
    return `${this.library.adapter} ${this.autoPipelining}`;
  }

  get isRunning(): boolean {
    return !this.failure && !this.dropped;
  }

  async workers(
    count: number,
    variants: readonly (Variant | undefined)[] = [],
  ): Promise<[WorkerProcess, ...WorkerProcess[]]> {
    const { primitive = 'lock', lease = DEFAULT_LEASE, ignoresRtt } = this.scenario;
    const redis = {
      ...(ignoresRtt ? this.redis.directOptions : this.redis.options),
      enableAutoPipelining: this.autoPipelining,
    };
    const { cluster } = this.redis;
    const opening = [];
    while (this.processes.length < count) {
      const { adapter = this.library.adapter, ...changes } = variants[this.processes.length] ?? {};
      const worker = new WorkerProcess(this.timeout);
      this.processes.push(worker);
      opening.push(worker.open(adapter, { redis, cluster, primitive, lease, ...changes }));
    }
    await Promise.all(opening);
    return this.processes.slice(0, count) as [WorkerProcess, ...WorkerProcess[]];
  }

  async keepWorkers(count: number): Promise<void> {
    await Promise.all(this.processes.splice(count).map((worker) => worker.stop()));
  }

  note(what: string, count = 1): void {
    this.notes.set(what, (this.notes.get(what) ?? 0) + count);
  }

  /** Runs a step unless it is out. The library's failure ends its part, and not the suite. */
  async attempt<T>(step: () => Promise<T> | undefined): Promise<T | undefined> {
    if (!this.isRunning) return undefined;
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const message = printable(error.message, this.redis.options.password);
      this.failure = { kind: error.kind, message };
      await this.keepWorkers(0);
      return undefined;
    }
  }

  async drop(): Promise<void> {
    this.dropped = true;
    await this.retire();
  }

  /** Leaves its processes to the next scenario, or ends them. */
  async retire(): Promise<void> {
    if (this.scenario.reusesWorkers) this.spares.put(this.owner, this.processes.splice(0));
    else await this.keepWorkers(0);
  }
}
