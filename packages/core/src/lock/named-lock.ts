import type { Hold, Lock } from '../api/locks.js';
import type { HoldEntry } from '../engine/hold/hold-entry.js';
import { warnOfSurplus } from '../options/surplus.js';
import { BaseLock } from './base-lock.js';
import type { Description, HashLock } from './hash-lock.js';

/** The lock API, plus what can be asked of a single name in Redis. */
export class NamedLock<H extends Hold = Hold> extends BaseLock<H> implements Lock<H> {
  readonly #lock: HashLock;

  constructor(lock: HashLock) {
    super(lock);
    this.#lock = lock;
  }

  forceUnlock(): Promise<boolean> {
    return this.#lock.transport.call(this.#lock.forceUnlock());
  }

  async isLocked(): Promise<boolean> {
    return (await this.#describe('')).isLocked;
  }

  async remainTimeToLive(): Promise<number> {
    return (await this.#describe('')).ttl;
  }

  async isHeldByCurrentThread(): Promise<boolean> {
    return (await this.getHoldCount()) > 0;
  }

  async getHoldCount(): Promise<number> {
    const levels = (this.callersEntry() as HoldEntry | undefined)?.levels;
    if (!levels?.check()) return 0;
    const { holdCount } = await this.#describe(levels.lease.owner);
    if (holdCount === 0) levels.keeper.lose(levels.lease, { reason: 'gone' });
    return levels.check() ? holdCount : 0;
  }

  #describe(owner: string): Promise<Description> {
    return this.#lock.transport.call(this.#lock.describe(owner));
  }
}

warnOfSurplus(NamedLock, {
  forceUnlock: 0,
  isLocked: 0,
  remainTimeToLive: 0,
  isHeldByCurrentThread: 0,
  getHoldCount: 0,
});
