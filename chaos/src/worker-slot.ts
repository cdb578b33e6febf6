import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultyProxy } from '@leasehold/testkit';
import { COUNTING, LEASING, LETTING_GO } from './actions.js';
import type { WorkerFaultKind } from './history.js';
import type { Primitive } from './settings.js';
import type { WorkerProcess } from './worker-process.js';

const REPLY_PATIENCE = 1_500;
// Records and notices are scripts too, and would use up the faults that are meant for locks.
const CHANGE = `\\r\\n(${LEASING}|${LETTING_GO}|${COUNTING})\\w* \\d`;
const NOTHING = /(?!)/;

/**
 * One worker with its proxy to Redis, and the faults that it can suffer. A kill replaces its
 * process.
 */
export class WorkerSlot {
  process: WorkerProcess;
  private kills = 0;

  constructor(
    readonly proxy: FaultyProxy,
    private readonly voterProxies: readonly FaultyProxy[],
    private readonly aims: Generator<Primitive, never>,
    private readonly spawn: (kills: number) => WorkerProcess,
  ) {
    this.process = spawn(0);
  }

  /** Resolves once the fault has healed, and says whether it took place. */
  async suffer(kind: WorkerFaultKind, length: number): Promise<boolean> {
    switch (kind) {
      case 'kill':
        await this.process.kill();
        this.process = this.spawn(++this.kills);
        await this.process.started();
        return true;
      case 'pause':
        this.process.signal('SIGSTOP');
        await sleep(length);
        this.process.signal('SIGCONT');
        return true;
      case 'block':
        this.process.block(length);
        await sleep(length);
        return true;
      case 'cut':
        for (const proxy of this.proxies) proxy.cut();
        return true;
      case 'outage':
      case 'silence': {
        // Any set of RedLock's servers, so that it keeps a majority or loses it.
        const voters = this.voterProxies.filter((_, index) => (length >> index) % 2 === 1);
        for (const proxy of [this.proxy, ...voters]) {
          if (kind === 'outage') proxy.goDown();
          else proxy.silence();
        }
        await sleep(length);
        for (const proxy of this.proxies) proxy.restore();
        return true;
      }
      case 'drop-reply':
        return this.dropReply();
    }
  }

  async stop(): Promise<void> {
    await Promise.all([this.process.kill(), ...this.proxies.map((proxy) => proxy.stop())]);
  }

  private get proxies(): FaultyProxy[] {
    return [this.proxy, ...this.voterProxies];
  }

  /** It aims at each primitive in turn, or else the busiest would take every one. */
  private async dropReply(): Promise<boolean> {
    const aimed = `\\n\\{?${this.aims.next().value}\\b.*${CHANGE}`;
    return (await this.dropReplyTo(aimed)) || this.dropReplyTo(CHANGE);
  }

  private async dropReplyTo(request: string): Promise<boolean> {
    const pattern = new RegExp(request, 's');
    const dropped = await Promise.race([
      ...this.proxies.map((proxy) => proxy.dropReplyTo(pattern).then(() => true)),
      sleep(REPLY_PATIENCE, false, { ref: false }),
    ]);
    // Disarm the proxy, or the fault could strike in what the history shows as a calm period.
    for (const proxy of this.proxies) void proxy.dropReplyTo(NOTHING);
    return dropped;
  }
}
