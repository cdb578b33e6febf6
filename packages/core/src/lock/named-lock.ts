import { LeaseholdError } from '../api/errors.js';
import type { Hold, Lock } from '../api/locks.js';
import type { HoldEntry } from '../engine/hold/hold-entry.js';
import { mustBe } from '../options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../options/surplus.js';
import { BaseLock } from './base-lock.js';
import type { Description, HashLock } from './hash-lock.js';

const OWNER = /^[\da-f-]{36}:[\da-f-]+$/;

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

  async forceUnlockIfHeldBy(owner: string): Promise<boolean> {
    const id = typeof owner === 'string' ? owner.trim().toLowerCase() : '';
    if (!OWNER.test(id)) mustBe('owner', 'an id from inspect() or hold.owner', owner, this.name);
    return (await this.#evict(id)) || this.#evict(`${id}:released`);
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

  /** It names the owner, so it cannot touch another's hold, however late it runs. */
  async #evict(owner: string): Promise<boolean> {
    const lock = this.#lock;
    if ((await this.#describe(owner)).holdCount === 0) return false;
    return new Promise((resolve, reject) => {
      lock.transport.send(lock.release(owner, 0), (result, { mayHaveBeenResent }) => {
        if (result instanceof LeaseholdError) reject(result);
        else resolve(result.wasHeld || mayHaveBeenResent);
      });
    });
  }

  #describe(owner: string): Promise<Description> {
    return this.#lock.transport.call(this.#lock.describe(owner));
  }
}

rejectSurplus(NamedLock, { forceUnlockIfHeldBy: 1 });
warnOfSurplus(NamedLock, {
  forceUnlock: 0,
  isLocked: 0,
  remainTimeToLive: 0,
  isHeldByCurrentThread: 0,
  getHoldCount: 0,
});
