import type { CloseOptions } from '@leasehold/core';
import { Client } from '@leasehold/core/dist/internal.js';
import { SimulatedDriver } from '../network/driver.js';
import type { Random } from '../random.js';
import type { Deployment } from '../redis/deployment.js';
import { Process } from './process.js';
import { ProcessClock } from './process-clock.js';
import { SimulatedThreads } from './threads.js';
import type { World } from './world.js';

/** A process that uses Leasehold, with a client for each deployment. */
export class Application {
  readonly process: Process;
  readonly clock: ProcessClock;
  readonly clients = new Map<Deployment, Client>();
  readonly threads = new Map<Deployment, SimulatedThreads>();
  readonly random: Random;

  constructor(
    readonly name: string,
    private readonly world: World,
  ) {
    const { plan } = world;
    this.random = world.random.fork(name);
    const latency = plan.latency * this.random.pick([0.3, 1]);
    this.process = new Process(name, world.loop, this.random.fork('machine'), latency);
    this.clock = new ProcessClock(this.process);
    for (const deployment of world.deployments) {
      const random = this.random.fork(deployment.name);
      const threads = new SimulatedThreads(world, this.process, deployment, random.fork('threads'));
      const client = new Client(plan.settings, {
        clock: this.clock,
        random,
        threads,
        openDriver: (options) => new SimulatedDriver(world, this.process, deployment, options),
      });
      world.trace.add(name, `starts client ${client.id} of ${deployment.name}`);
      client.on('error', ({ message }) => world.trace.add(name, `is warned: ${message}`));
      this.threads.set(deployment, threads);
      this.clients.set(deployment, client);
    }
  }

  async close(options: CloseOptions): Promise<void> {
    const { trace, events } = this.world;
    this.process.isClosing = true;
    trace.add(this.name, `closes ${JSON.stringify(options)}`);
    await Promise.all([...this.clients.values()].map((client) => client.close(options)));
    trace.add(this.name, 'has closed');
    events.emit('closed', this.process, this.clock);
  }

  crash(): void {
    for (const thread of [this.process, ...this.process.workers]) thread.state = 'dead';
    for (const connection of this.world.network.of(this.process)) connection.close();
  }
}
