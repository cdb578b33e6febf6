import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Adapter, Section } from '../adapters/adapter.js';
import { now } from '../clock.js';
import type { Stay } from '../exclusion.js';

/** What the tasks of one process work with. */
export interface Application {
  /** The library's clients, among which the tasks are dealt out. */
  readonly clients: readonly Adapter[];
  /** One round trip to Redis, on a connection that is not the library's. */
  query(name: string): Promise<unknown>;
}

/** What a task does under a shared lock. Each yields, so that a second holder would be seen. */
const WORK = {
  turn: () => nextTurn(),
  // A 1 ms timer fires earlier in a busy process than in an idle one, so the work would differ.
  millisecond: async () => {
    const end = now() + 1;
    while (now() < end) await nextTurn();
  },
  // For holders that overlap, which would otherwise take every core.
  timer: () => sleep(2),
  query: (application: Application, name: string) => application.query(name),
};

export interface Load {
  /** In each process. */
  readonly tasks: number;
  /** How many clients share those tasks. The default is one. */
  readonly clients?: number;
  /** With work, all tasks share one name. Without, each has its own and releases at once. */
  readonly work?: keyof typeof WORK;
  /** How many of the tasks only read. */
  readonly readers?: number;
  /** How many may hold the name at once, which is the size that a semaphore is given. */
  readonly limit?: number;
}

export interface Tally {
  /** For each task, the cycles that it completed in time. */
  readonly cycles: number[];
  /** For each client, the grants that it got in time. */
  readonly grantsByClient: number[];
  /** Every wait, with those that the end of the round cut short. */
  readonly waits: number[];
  readonly stays: Stay[];
}

/** Tasks that lock and unlock as fast as they can until a deadline. */
export class CycleRound {
  readonly tally: Tally;
  grants = 0;
  queries = 0;
  unfinished = 0;
  private end = 0;
  /** For each task, when its present wait began. */
  private readonly askedAt: (number | undefined)[] = [];

  constructor(
    private readonly application: Application,
    private readonly name: string,
    private readonly load: Load,
  ) {
    const grantsByClient = application.clients.map(() => 0);
    this.tally = { cycles: [], grantsByClient, waits: [], stays: [] };
  }

  async prepare(): Promise<void> {
    const names = new Set(Array.from({ length: this.load.tasks }, (_, task) => this.nameOf(task)));
    for (const name of names) await this.application.clients[0]?.prepare?.(name, this.load.limit);
    // Connecting is not part of the round.
    if (this.load.work === 'query') await this.application.query(this.name);
  }

  /** Resolves at the deadline. Tasks that are waiting then go on until they get their turn. */
  async run(start: number, duration: number): Promise<void> {
    await sleep(Math.max(0, start - now()));
    this.end = now() + duration;
    // A task that fails takes the process down, which the suite reports with the message.
    for (let task = 0; task < this.load.tasks; task++) void this.runTask(task);
    while (now() < this.end) await sleep(this.end - now());
  }

  /** The tally, in which a task that still waits counts as having waited until the deadline. */
  finish(): Tally {
    const starved = this.askedAt.flatMap((asked) => (asked === undefined ? [] : this.end - asked));
    return { ...this.tally, waits: this.tally.waits.concat(starved) };
  }

  private nameOf(task: number): string {
    return this.load.work ? this.name : `${this.name}:${task}`;
  }

  private async runTask(task: number): Promise<void> {
    const name = this.nameOf(task);
    const onlyReads = task < (this.load.readers ?? 0);
    const client = task % this.application.clients.length;
    const adapter = this.application.clients[client] as Adapter;
    const section = this.sectionFor(task, client, onlyReads);
    let cycles = 0;
    this.tally.cycles[task] = 0;
    this.unfinished++;
    for (let time = now(); time < this.end;) {
      this.askedAt[task] = time;
      await adapter.run(name, section, onlyReads);
      time = now();
      if (time <= this.end) this.tally.cycles[task] = ++cycles;
    }
    this.unfinished--;
  }

  /** Records a grant, and gives its time. */
  private enter(task: number, client: number): number {
    const time = now();
    this.grants++;
    if (time < this.end) (this.tally.grantsByClient[client] as number)++;
    this.tally.waits.push(Math.min(time, this.end) - (this.askedAt[task] as number));
    this.askedAt[task] = undefined;
    return time;
  }

  // A stay is the section alone: a successor may rightly start before the release is answered.
  private sectionFor(task: number, client: number, onlyReads: boolean): Section {
    const { work } = this.load;
    if (!work) return () => void this.enter(task, client);
    return async () => {
      const from = this.enter(task, client);
      if (work === 'query' && from < this.end) this.queries++;
      await (from < this.end ? WORK[work](this.application, this.name) : nextTurn());
      this.tally.stays.push({ from, to: now(), onlyReads });
    };
  }
}
