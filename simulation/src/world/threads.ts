import {
  detach,
  type FromWorker,
  Renewer,
  type Runtime,
  type SharedClock,
  StallWatcher,
  type Threads,
  type ToWorker,
  type WorkerPort,
} from '@leasehold/core/dist/internal.js';
import { SimulatedDriver } from '../network/driver.js';
import { Pipe } from '../network/pipe.js';
import type { Random } from '../random.js';
import type { Deployment } from '../redis/deployment.js';
import type { Process } from './process.js';
import { ProcessClock } from './process-clock.js';
import type { World } from './world.js';

export const LONGEST_THREAD_START = 50;
const MESSAGE_DELAY = 0.05;

/** One client's worker threads. Each runs the real `StallWatcher` and `Renewer` on an event loop of its own. */
export class SimulatedThreads implements Threads {
  readonly clock: SharedClock;
  /** When the client heard that its present worker runs. */
  readyAt = Infinity;
  /** When the client first heard that any worker of its own runs. */
  firstReadyAt = Infinity;
  /** Ends the present worker, as an error in it would. */
  crashWorker: (() => void) | undefined;
  private started = 0;

  constructor(
    private readonly world: World,
    private readonly main: Process,
    private readonly deployment: Deployment,
    private readonly random: Random,
  ) {
    this.clock = { monotonic: () => main.now(), wall: () => main.now() };
  }

  start(listener: Parameters<Threads['start']>[0]): WorkerPort {
    const { world, main, deployment, random } = this;
    const thread = main.startWorker(`${main.name}w${++this.started}`);
    const [inbox, outbox] = [this.pipeTo(thread), this.pipeTo(main)];
    inbox.holdFor(random.duration(1, LONGEST_THREAD_START));
    let watcher: StallWatcher | undefined;

    const answer = (message: FromWorker): void =>
      outbox.send(() => {
        if (message.type === 'ready' && thread.state !== 'dead')
          this.readyAt = Math.min(this.readyAt, world.loop.now);
        this.firstReadyAt = Math.min(this.firstReadyAt, this.readyAt);
        listener.onMessage(message);
      });
    const runtime: Runtime = {
      clock: new ProcessClock(thread),
      random: random.fork(thread.name),
      openDriver: (options) => new SimulatedDriver(world, thread, deployment, options),
    };
    inbox.send(() => {
      watcher = new StallWatcher({
        clock: runtime.clock,
        sharedClock: this.clock,
        send: answer,
        openRenewer: (briefing) => new Renewer(briefing, runtime, this.clock),
      });
    });
    const receive = (message: ToWorker): void => {
      world.trace.add(thread.name, `is told: ${message.type}`);
      watcher?.receive(message);
    };
    const end = (): void => {
      thread.state = 'dead';
      main.workers.delete(thread);
      for (const connection of world.network.of(thread)) connection.close();
      this.readyAt = Infinity;
      this.crashWorker = undefined;
    };
    this.crashWorker = () => {
      end();
      outbox.send(() => {
        // A blocked main thread hears of the crash late, and its holds have no worker until then.
        world.workerFaults.record();
        listener.onExit('it has crashed');
      });
    };
    return {
      post(message) {
        const copy = structuredClone(message) as ToWorker;
        inbox.send(() => detach(() => receive(copy)));
      },
      stop: () => Promise.resolve(end()),
    };
  }

  private pipeTo(thread: Process): Pipe {
    return new Pipe(
      this.world.loop,
      () => MESSAGE_DELAY,
      (read) => thread.run('input', read),
    );
  }
}
