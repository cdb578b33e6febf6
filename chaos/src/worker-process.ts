import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import type { Call, HandOverStep, History, HoldRecord } from './history.js';
import type { Delivery, FromWorker, Parcel, ToWorker, WorkerInput } from './messages.js';
import type { FencedStore } from './store.js';

// Only a worker that hangs comes near this.
const PATIENCE = 45_000;

/** The ways in which one worker reaches the others, through the coordinator. */
export interface Peers {
  carry(parcel: Parcel): void;
  onBlocked(step: HandOverStep, by: WorkerProcess): void;
}

/** The coordinator's side of one life of a worker. It adds what the worker reports to the history. */
export class WorkerProcess {
  private readonly child: ChildProcess;
  private readonly calls = new Map<string, Call>();
  private readonly holds = new Map<string, HoldRecord>();
  private readonly ended: Promise<void>;
  private onMilestone: (() => void) | undefined;
  private expectedEnd: 'SIGKILL' | 0 | undefined;
  private errorOutput = '';

  constructor(
    readonly input: WorkerInput,
    private readonly history: History,
    private readonly store: FencedStore,
    private readonly peers: Peers,
  ) {
    this.child = fork(join(__dirname, 'worker/main.js'), [JSON.stringify(input)], {
      execArgv: [],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.child.stderr?.on('data', (chunk) => (this.errorOutput += String(chunk)));
    this.child.on('message', (message: FromWorker) => this.onMessage(message));
    // A paused worker could not notice that the coordinator has gone.
    const killNow = (): void => this.signal('SIGKILL');
    process.on('exit', killNow);
    this.ended = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        process.off('exit', killNow);
        this.onEnded(signal ?? code);
        resolve();
      });
    });
  }

  /** Resolves once the worker has started. Call it straight after construction. */
  started(): Promise<void> {
    return this.milestone(this.history.crashes, 'never started');
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  deliver(delivery: Delivery): void {
    this.send({ type: 'claim', delivery });
  }

  block(length: number): void {
    this.send({ type: 'block', length });
  }

  tellOfBlock(step: HandOverStep): void {
    this.send({ type: 'blocked', step });
  }

  kill(): Promise<void> {
    this.expectedEnd = 'SIGKILL';
    this.signal('SIGKILL');
    return this.ended;
  }

  /** Resolves once the worker has made its last call. Its client is still open. */
  finish(): Promise<void> {
    this.send({ type: 'finish' });
    return this.milestone(this.history.crashes, 'never finished its calls');
  }

  close(): Promise<void> {
    this.expectedEnd ??= 0;
    this.send({ type: 'close' });
    return this.milestone(this.history.leftovers, 'did not exit by itself after close()');
  }

  /** Waits for the worker's next step or its end, and kills it with a complaint if neither comes. */
  private async milestone(complaints: string[], complaint: string): Promise<void> {
    const timer = setTimeout(() => {
      complaints.push(`worker ${this.input.process} ${complaint} ${this.errorOutput}`.trim());
      void this.kill();
    }, PATIENCE);
    await Promise.race([this.ended, new Promise<void>((resolve) => (this.onMilestone = resolve))]);
    clearTimeout(timer);
  }

  private send(message: ToWorker): void {
    // It fails only if the worker is dead, which is noticed elsewhere.
    this.child.send(message, () => undefined);
  }

  private onMessage(message: FromWorker): void {
    if (message.type === 'access') {
      this.send({ type: 'answer', id: message.id, value: this.store.access(message.access) });
    } else if (message.type === 'records') {
      for (const call of message.calls) this.calls.set(call.id, call);
      for (const hold of message.holds) this.holds.set(hold.id, hold);
      this.history.stalls.push(...message.stalls);
      this.history.alarms.push(...message.alarms);
    } else if (message.type === 'blocking') {
      this.history.blocks.push(message.block);
      if (message.block.step) this.peers.onBlocked(message.block.step, this);
    } else if (message.type === 'said') {
      this.history.answers.push(message.answer);
    } else if (message.type === 'parcel') {
      this.peers.carry(message.parcel);
    } else {
      for (const origin of message.type === 'idle' ? message.timers : []) {
        this.history.leftovers.push(`a timer in worker ${this.input.process}, set ${origin}`);
      }
      this.onMilestone?.();
    }
  }

  private onEnded(how: string | number | null): void {
    const { history } = this;
    for (const call of this.calls.values()) history.calls.push(call);
    for (const hold of this.holds.values()) history.holds.push(hold);
    if (how === this.expectedEnd) return;
    history.crashes.push(`worker ${this.input.process} ended with ${how}: ${this.errorOutput}`);
  }
}
