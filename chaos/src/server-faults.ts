import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment, FaultyProxy, RedisServer } from '@leasehold/testkit';
import type { Clock } from './clock.js';
import type { ClockStep, Fault, History, ServerFaultKind } from './history.js';
import { findUnexpiringKeys } from './leftovers.js';
import { catchUp, cutOff, holdBack } from './replica-lag.js';
import type { PlannedFault } from './schedule.js';
import { namesOf, primitivesOf, WATCHDOG_TIMEOUT } from './settings.js';
import type { Stage } from './stage.js';

const SMALLEST_STEP = 300;
const LARGEST_STEP = 1.6 * WATCHDOG_TIMEOUT;
// A split, a lag or a wrong clock must be able to outlast a lease, which a fault's usual length does not.
const STRETCH = 4;

/** Causes the faults that befall Redis itself. */
export class ServerFaults {
  private readonly names: string[];
  private readonly deployment: Deployment;

  constructor(
    private readonly stage: Stage,
    /** Each worker's way to the deployment. */
    private readonly proxies: readonly FaultyProxy[],
    private readonly history: History,
    private readonly now: Clock,
  ) {
    this.deployment = stage.deployment;
    this.names = primitivesOf(history.settings)
      .filter((primitive) => primitive !== 'red')
      .flatMap(namesOf);
  }

  /** Resolves once the fault has healed: with what to record, or false if it did not take place. */
  async inflict(fault: PlannedFault<ServerFaultKind>): Promise<Partial<Fault> | false> {
    const name = this.names[fault.pick % this.names.length] ?? '';
    switch (fault.kind) {
      case 'flush-scripts':
        return (await this.flushScripts()) && {};
      case 'restart':
        return this.restart();
      case 'failover':
        return this.failOver(name, fault.length);
      case 'lagging-failover':
        return this.failOverToLaggard(name, fault.length * (fault.pick % 2 ? STRETCH : 1));
      case 'switchover':
        await this.deployment.failOverGracefully(name);
        return {};
      case 'split-brain':
        return this.split(name, fault);
      case 'clock-step':
        return this.stepClock(fault);
      case 'lose-voter':
        return this.loseVoter(fault);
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
    // Look for keys without an expiry first, since the restart would destroy the evidence.
    this.history.leftovers.push(...(await findUnexpiringKeys(deployment)));
    const crash = await this.crash(await deployment.primaries(), () => deployment.restartEmpty());
    return { from: crash.from, crash };
  }

  /** On loopback a replica misses nothing, so it is cut off for a while before its primary dies. */
  private async failOver(name: string, lag: number): Promise<Partial<Fault>> {
    const { deployment } = this;
    const [primary, replica] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
    const from = this.now();
    await catchUp(replica, primary);
    const reconnect = await cutOff(replica, primary);
    const behindFrom = this.now();
    await sleep(lag);
    const crash = await this.crash([primary], () => deployment.failOver(name));
    await reconnect();
    return { from, behindFrom, crash };
  }

  /** The replica stays online, and is promoted without anything that was written during its lag. */
  private async failOverToLaggard(name: string, lag: number): Promise<Partial<Fault>> {
    const { deployment } = this;
    const [primary, replica] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
    const from = this.now();
    await catchUp(replica, primary);
    const discardBacklog = await holdBack(replica);
    const behindFrom = this.now();
    await sleep(lag);
    const crash = await this.crash([primary], async () => {
      await primary.kill();
      await discardBacklog();
      await deployment.failOver(name);
    });
    return { from, behindFrom, crash };
  }

  /** Every other worker stays with the old primary, whichever address it asks for. */
  private async split(name: string, fault: PlannedFault<string>): Promise<Partial<Fault>> {
    const { deployment, proxies, now } = this;
    const [old, heir] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
    const names = await this.namesOn([old]);
    const workers = [...proxies.keys()].filter((worker) => (worker + fault.pick) % 2 === 0);
    const from = now();
    await catchUp(heir, old);
    for (const worker of workers) proxies[worker]?.divert(heir, old);
    const split = await deployment.split(name);
    for (const [worker, proxy] of proxies.entries()) {
      if (!workers.includes(worker)) proxy.divert(old, heir);
    }
    const crash = { names, from, by: now() };
    await sleep(STRETCH * fault.length);

    const until = now();
    for (const proxy of proxies) proxy.undivert();
    await split.depose();
    const stranded = { workers, until, by: now() };
    await split.rejoin();
    // Some connections still lead to another server than their client thinks.
    for (const proxy of proxies) for (const server of [old, heir]) proxy.cutNode(server);
    return { from, crash, stranded };
  }

  /** The clock goes wrong and is then put right, so each fault has a step in either direction. */
  private async stepClock({ pick, length }: PlannedFault<string>): Promise<Partial<Fault>> {
    const error = (SMALLEST_STEP + (pick % (LARGEST_STEP - SMALLEST_STEP))) * (pick % 2 ? 1 : -1);
    const step = (offset: number, size: number): ClockStep => {
      const from = this.now();
      this.stage.clock?.setOffset(offset);
      return { from, by: this.now(), size };
    };
    const first = step(error, error);
    await sleep(STRETCH * length);
    return { steps: [first, step(0, -error)] };
  }

  /**
   * Takes one of RedLock's servers down for the longest lease, as RedLock requires, so it excuses
   * nothing.
   */
  private async loseVoter({ pick, length }: PlannedFault<string>): Promise<Partial<Fault>> {
    const { voters } = this.stage;
    const server = await (voters[pick % voters.length] as Deployment).primaryOf();
    await server.kill();
    await sleep(WATCHDOG_TIMEOUT + length);
    await server.restart();
    return {};
  }

  private async namesOn(primaries: RedisServer[]): Promise<string[]> {
    const names: string[] = [];
    for (const name of this.names) {
      if (primaries.includes(await this.deployment.primaryOf(name))) names.push(name);
    }
    return names;
  }

  /**
   * Records which names the primaries had and when they died, so that the checker excuses only
   * those.
   */
  private async crash(
    primaries: RedisServer[],
    cause: () => Promise<void>,
  ): Promise<NonNullable<Fault['crash']>> {
    const names = await this.namesOn(primaries);
    const sockets = primaries.map(({ host, port }) => connect({ host, port }).resume());
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    const deaths = sockets.map(
      (socket) => new Promise((died) => socket.on('error', died).on('close', died)),
    );
    const from = this.now();
    const [by] = await Promise.all([Promise.all(deaths).then(this.now), cause()]);
    return { names, from, by };
  }
}
