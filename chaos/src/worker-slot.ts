import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultyProxy } from '@leasehold/testkit';
import { LEASING, LETTING_GO } from './actions.js';
import type { WorkerFaultKind } from './history.js';
import type { WorkerProcess } from './worker-process.js';

const REPLY_PATIENCE = 2_000;
// Records and notices are scripts too, and would use up the faults that are meant for locks.
const LOCK_REQUEST = new RegExp(`\\r\\n(${LEASING}|${LETTING_GO})\\w* \\d`);
const NOTHING = /(?!)/;

/** A worker through all its lives, its own way to Redis, and the faults that can befall them. */
export class WorkerSlot {
  process: WorkerProcess;
  private kills = 0;

  constructor(
    readonly proxy: FaultyProxy,
    private readonly spawn: (kills: number) => WorkerProcess,
  ) {
    this.process = spawn(0);
  }

  /** Resolves once the fault has healed, and says whether it took place. */
  async suffer(kind: WorkerFaultKind, length: number): Promise<boolean> {
    const { proxy } = this;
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
      case 'cut':
        proxy.cut();
        return true;
      case 'outage':
      case 'silence':
        if (kind === 'outage') proxy.goDown();
        else proxy.silence();
        await sleep(length);
        proxy.restore();
        return true;
      case 'drop-reply': {
        const dropped = await Promise.race([
          proxy.dropReplyTo(LOCK_REQUEST).then(() => true),
          sleep(REPLY_PATIENCE, false, { ref: false }),
        ]);
        // Left armed, it would strike in what the history shows as a calm period.
        void proxy.dropReplyTo(NOTHING);
        return dropped;
      }
    }
  }
}
