import {
  detach,
  type FromWorker,
  Renewer,
  type SharedClock,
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

/** One client's worker threads. Each runs the real `Renewer` on an event loop of its own. */
export class SimulatedThreads implements Threads {
  readonly clock: SharedClock;
  /** When the client heard that its present worker has reached Redis. */
  readyAt = Infinity;
  /** The same for its first worker that did. */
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

  start(_: unknown, listener: Parameters<Threads['start']>[1]): WorkerPort {
    const { world, main, deployment, random } = this;
    const thread = main.startWorker(`${main.name}w${++this.started}`);
    const [inbox, outbox] = [this.pipeTo(thread), this.pipeTo(main)];
    inbox.holdFor(random.duration(1, LONGEST_THREAD_START));
    let renewer: Renewer | undefined;

    const answer = (message: FromWorker): void =>
      outbox.send(() => {
        if (message.type === 'connected' && thread.state !== 'dead')
          this.readyAt = Math.min(this.readyAt, world.loop.now);
        this.firstReadyAt = Math.min(this.firstReadyAt, this.readyAt);
        listener.onMessage(message);
      });
    const receive = (message: ToWorker): void => {
      world.trace.add(thread.name, `is told: ${message.type}`);
      if (message.type !== 'setUp') return renewer?.receive(message);
      renewer = new Renewer(
        message,
        {
          clock: new ProcessClock(thread),
          random: random.fork(thread.name),
          openDriver: (options) => new SimulatedDriver(world, thread, deployment, options),
        },
        this.clock,
        answer,
      );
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
        // A blocked loop hears late, and only then starts another.
        world.workerWeather.trouble();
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
