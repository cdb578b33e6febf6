import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment, RedisServer } from '@leasehold/testkit';
import type { Clock } from './clock.js';
import type { Fault, History, ServerFaultKind } from './history.js';
import { findUnexpiringKeys } from './leftovers.js';
import type { PlannedFault } from './schedule.js';
import { namesOf, primitivesOf } from './settings.js';

/** Causes the faults that befall Redis itself. */
export class ServerFaults {
  private readonly names: string[];

  constructor(
    private readonly deployment: Deployment,
    private readonly history: History,
    private readonly now: Clock,
  ) {
    this.names = primitivesOf(history.settings).flatMap(namesOf);
  }

  /** Resolves once the fault has healed: with what to record, or false if it did not take place. */
  async inflict(fault: PlannedFault<ServerFaultKind>): Promise<Partial<Fault> | false> {
    const name = this.names[fault.pick % this.names.length] as string;
    switch (fault.kind) {
      case 'flush-scripts':
        return (await this.flushScripts()) && {};
      case 'restart':
        return this.restart();
      case 'failover':
        return this.failOver(name, fault.length);
      case 'switchover':
        await this.deployment.failOverGracefully(name);
        return {};
      case 'move-slot': {
        const move = await this.deployment.beginSlotMove(name);
        await move.moveKeys(name);
        await sleep(fault.length);
        await move.finish();
        return {};
      }
    }
  }

  private async flushScripts(): Promise<boolean> {
    // Another fault may have some of the servers down.
    const flushes = this.deployment.servers.map((server) => server.call('script', 'flush'));
    return (await Promise.allSettled(flushes)).some(({ status }) => status === 'fulfilled');
  }

  private async restart(): Promise<Partial<Fault>> {
    const { deployment } = this;
    // The restart would destroy the evidence.
    this.history.leftovers.push(...(await findUnexpiringKeys(deployment)));
    return this.crash(await deployment.primaries(), () => deployment.restartEmpty());
  }

  /** On loopback a replica misses nothing, so it is cut off for a while before its primary dies. */
  private async failOver(name: string, lag: number): Promise<Partial<Fault>> {
    const { deployment } = this;
    const [primary, replica] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
    await replica.call('config', 'set', 'masterauth', 'not the password');
    await primary.call('client', 'kill', 'type', 'replica');
    await sleep(lag);
    const fault = await this.crash([primary], () => deployment.failOver(name));
    await replica.call('config', 'set', 'masterauth', '');
    return fault;
  }

  /** Notes what the primaries had and when they died, so that the checker excuses no more. */
  private async crash(
    primaries: RedisServer[],
    cause: () => Promise<void>,
  ): Promise<Partial<Fault>> {
    const names: string[] = [];
    for (const name of this.names) {
      if (primaries.includes(await this.deployment.primaryOf(name))) names.push(name);
    }
    const sockets = primaries.map(({ host, port }) => connect({ host, port }).resume());
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    const deaths = sockets.map(
      (socket) => new Promise((died) => socket.on('error', died).on('close', died)),
    );
    const from = this.now();
    const [by] = await Promise.all([Promise.all(deaths).then(this.now), cause()]);
    return { from, crash: { names, by } };
  }
}
