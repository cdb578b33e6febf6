import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import type { AdapterSettings } from './adapters/adapter.js';
import { Failure } from './failure.js';
import type { Commands } from './worker/commands.js';
import type { Response } from './worker/main.js';

const STARTUP_TIMEOUT = 60_000;
// A process that is killed writes no profile.
const isProfiling = process.execArgv.includes('--cpu-prof');
const running = new Set<WorkerProcess>();

/** Ends every worker. A worker that is stuck in a loop would not notice that the suite has gone. */
export async function stopWorkers(): Promise<void> {
  await Promise.all([...running].map((worker) => worker.stop()));
}

process.on('exit', () => void stopWorkers());

type Result<Name extends keyof Commands> = Promise<Awaited<ReturnType<Commands[Name]>>>;

/** The suite's end of a process that runs one library. After one failure, every call fails. */
export class WorkerProcess {
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown>;
  private readonly pending = new Map<number, (result: unknown) => void>();
  private failure: Failure | undefined;
  private lastId = 0;

  /** `timeout` is how long a call may overrun before the library counts as hung. */
  constructor(private readonly timeout: number) {
    this.child = fork(join(__dirname, 'worker', 'main.js'), {
      execArgv: [...process.execArgv, '--expose-gc', '--max-old-space-size=4096'],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    running.add(this);
    this.exited = new Promise((resolve) => this.child.on('exit', resolve).on('error', resolve));
    this.child
      .on('message', (response: Response) => {
        if ('error' in response) this.fail(new Failure('error', response.error));
        else this.pending.get(response.id)?.(response.result);
      })
      .on('error', (error) => this.fail(new Failure('error', error.message)))
      .on('exit', (code, signal) => {
        this.fail(new Failure('error', `its process ended (${signal ?? `code ${code}`})`));
      });
  }

  /** The settings travel by message, so that no password shows in the process list. */
  async open(adapter: string, settings: AdapterSettings): Promise<void> {
    await this.request(STARTUP_TIMEOUT, 'open', [adapter, settings]);
  }

  call<Name extends keyof Commands>(name: Name, ...args: Parameters<Commands[Name]>): Result<Name> {
    return this.callFor(0, name, ...args);
  }

  /** A call that may rightly take `expected` milliseconds. */
  callFor<Name extends keyof Commands>(
    expected: number,
    name: Name,
    ...args: Parameters<Commands[Name]>
  ): Result<Name> {
    return this.request(expected + this.timeout, name, args) as Result<Name>;
  }

  async stop(): Promise<void> {
    running.delete(this);
    if (isProfiling && !this.failure && this.child.connected) this.child.disconnect();
    else this.child.kill('SIGKILL');
    await this.exited;
  }

  /** Stops waiting for the calls that are out. */
  abandonCalls(): void {
    for (const settle of this.pending.values()) settle(undefined);
  }

  private request(limit: number, command: string, args: unknown[]): Promise<unknown> {
    if (this.failure) return Promise.reject(this.failure);
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.fail(new Failure('hung', `no answer in ${Math.round(limit)} ms`));
      }, limit);
      this.pending.set(id, (result) => {
        clearTimeout(timer);
        this.pending.delete(id);
        if (this.failure) reject(this.failure);
        else resolve(result);
      });
      this.child.send({ id, command, args });
    });
  }

  private fail(failure: Failure): void {
    this.failure ??= failure;
    this.abandonCalls();
  }
}
