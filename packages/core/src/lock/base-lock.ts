import { lockNotHeld } from '../api/errors.js';
import type { Hold, Lockable } from '../api/locks.js';
import { BareCall } from '../context/bare-call.js';
import type { ContextHold } from '../context/context-hold.js';
import { currentContext } from '../context/context.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import { warnOfSurplus } from '../api/options/surplus.js';
import { lockTerms, tryLockTerms } from './arguments.js';
import { holdOfThread, holdToUnlock, isUnlockInDoubt, notHeldHint } from './caller.js';
import { isHeldInRedis } from './hold-count.js';
import { handleOf } from './hold-handle.js';
import { type CallForm, callLock } from './lock-call.js';
import { ScopedLock } from './scoped-lock.js';

const TRY_LOCK: CallForm<boolean> = { terms: tryLockTerms, granted: () => true, busy: false };
const LOCK: CallForm<Hold> = { terms: lockTerms, granted: handleOf };

/** The lock API and its thread rules, over anything that can be held. */
export class BaseLock<H extends Hold = Hold> extends ScopedLock<H> implements Lockable<H> {
  readonly #lock: AcquirableLock;

  constructor(lock: AcquirableLock) {
    super(lock);
    this.#lock = lock;
  }

  getName(): string {
    return this.name;
  }

  async isHeldByCurrentThread(): Promise<boolean> {
    const entry = await this.threadsEntry();
    return entry !== undefined && isHeldInRedis(entry);
  }

  tryLock(...args: unknown[]): Promise<boolean> {
    return this.acquireForCaller(TRY_LOCK, args);
  }

  lock(...args: unknown[]): Promise<H> {
    return this.acquireForCaller(LOCK, args) as Promise<H>;
  }

  unlock(): Promise<void> {
    const hold = holdToUnlock(this.#lock, currentContext());
    if (hold === undefined || !isUnlockInDoubt(hold)) return this.#release(hold);
    return this.threadsEntry().then((own) => this.#release(own && hold));
  }

  /** Its promise must reach the user as it is: an `async` wrapper would be the holder instead. */
  protected acquireForCaller<R>(form: CallForm<R>, args: readonly unknown[]): Promise<R> {
    const { lockId, isExplicit } = this.#lock;
    const bareCall = new BareCall(lockId, isExplicit, currentContext());
    const promise = callLock(this.#lock, form, args, bareCall);
    bareCall.watch(promise);
    return promise;
  }

  protected threadsEntry(): Promise<ContextHold | undefined> {
    return holdOfThread(this.#lock, currentContext());
  }

  #release(hold: ContextHold | undefined): Promise<void> {
    return hold?.release() ?? Promise.reject(lockNotHeld(this.name, notHeldHint(this.#lock)));
  }
}

warnOfSurplus(BaseLock, { unlock: 0, isHeldByCurrentThread: 0 });
