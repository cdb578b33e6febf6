import { LeaseholdError } from '../api/errors.js';
import type { Hold, Lock, UnlockWaitOptions } from '../api/locks.js';
import type { HoldEntry } from '../lease/hold-entry.js';
import { mustBe } from '../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../api/options/surplus.js';
import { termsFromOptions } from './arguments.js';
import { BaseLock } from './base-lock.js';
import { yesOrNo } from '../redis/protocol/operation.js';
import type { Description, HashLock } from './hash-lock.js';
import { holdCountOf } from './hold-count.js';
import { unlocking } from './unlock-wait.js';

const OWNER = /^[\da-f-]{36}:[\da-f-]+$/;

function checkOwner(owner: unknown, name: string): string {
  const id = typeof owner === 'string' ? owner.trim().toLowerCase() : '';
  return OWNER.test(id) ? id : mustBe('owner', 'an id from inspect() or hold.owner', owner, name);
}

/** The lock API, plus what can be asked of a single name in Redis. */
export class NamedLock<H extends Hold = Hold> extends BaseLock<H> implements Lock<H> {
  readonly #lock: HashLock;

  constructor(lock: HashLock) {
    super(lock);
    this.#lock = lock;
  }

  forceUnlock(): Promise<boolean> {
    return this.#lock.transport.call(this.#lock.forceUnlock().giving(yesOrNo));
  }

  async forceUnlockIfHeldBy(owner: string): Promise<boolean> {
    const id = checkOwner(owner, this.name);
    return (await this.#evict(id)) || this.#evict(`${id}:released`);
  }

  async isLocked(): Promise<boolean> {
    return (await this.#describe('')).isLocked;
  }

  async remainTimeToLive(): Promise<number> {
    return (await this.#describe('')).ttl;
  }

  async waitForUnlock(options?: UnlockWaitOptions): Promise<boolean> {
    const lock = this.#lock;
    const terms = termsFromOptions(lock, options, Infinity, ['wait', 'signal']);
    return (await lock.holds.waits.waitFor(unlocking(lock), terms)) !== undefined;
  }

  async isHeldByThread(thread: string | number): Promise<boolean> {
    const owner = Number.isSafeInteger(thread)
      ? `${this.#lock.names.clientId}:${thread}`
      : checkOwner(thread, this.name);
    return (await this.#describe(owner)).holdCount > 0;
  }

  async getHoldCount(): Promise<number> {
    const entry = (await this.threadsEntry()) as HoldEntry | undefined;
    return entry === undefined ? 0 : holdCountOf(entry);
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

rejectSurplus(NamedLock, { forceUnlockIfHeldBy: 1, waitForUnlock: 1, isHeldByThread: 1 });
warnOfSurplus(NamedLock, {
  forceUnlock: 0,
  isLocked: 0,
  remainTimeToLive: 0,
  getHoldCount: 0,
});
