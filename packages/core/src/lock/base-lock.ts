import { lockNotHeld } from '../api/errors.js';
import type { Hold, Lockable, LockOptions } from '../api/locks.js';
import { AwaitedGrant } from '../context/awaited-grant.js';
import type { ContextHold } from '../context/context-hold.js';
import { currentContext, runWithHold } from '../context/context.js';
import { ObjectUse } from '../context/object-use.js';
import type { AcquirableLock } from '../engine/hold/acquirable.js';
import { checkFunction } from '../options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../options/surplus.js';
import { lockTerms, termsFromOptions, tryLockTerms } from './arguments.js';
import { resolveCaller, selfWaitHint } from './caller.js';
import { isHeldInRedis } from './hold-count.js';
import { handleOf } from './hold-handle.js';
import { type CallForm, LockCall } from './lock-call.js';
import { runThenRelease } from './run-then-release.js';

const TRY_LOCK: CallForm<boolean> = { terms: tryLockTerms, granted: () => true, busy: false };
const LOCK: CallForm<Hold> = { terms: lockTerms, granted: handleOf };
const WITH_LOCK: CallForm<ContextHold> = {
  terms: (lock, [fn, options]) => {
    checkFunction(fn, 'fn', lock.name);
    return termsFromOptions(lock, options, Infinity);
  },
  granted: (entry) => entry,
};

/** The lock API and its thread rules, over anything that can be held. */
export class BaseLock<H extends Hold = Hold> implements Lockable<H> {
  readonly name: string;
  readonly #lock: AcquirableLock;
  readonly #objectUse = new ObjectUse();

  constructor(lock: AcquirableLock) {
    this.name = lock.name;
    this.#lock = lock;
  }

  /** What is behind a lock object, if the value is one. */
  static acquirableOf(value: unknown): AcquirableLock | undefined {
    return typeof value === 'object' && value !== null && #lock in value ? value.#lock : undefined;
  }

  get hold(): H | undefined {
    const entry = this.callersEntry();
    return entry && (handleOf(entry) as H);
  }

  getName(): string {
    return this.name;
  }

  async isHeldByCurrentThread(): Promise<boolean> {
    const entry = this.callersEntry();
    return entry !== undefined && isHeldInRedis(entry);
  }

  tryLock(...args: unknown[]): Promise<boolean> {
    return this.acquireForCaller(TRY_LOCK, args);
  }

  lock(...args: unknown[]): Promise<H> {
    return this.acquireForCaller(LOCK, args) as Promise<H>;
  }

  withLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<Awaited<T>> {
    return this.#call(WITH_LOCK, [fn, options], undefined).then((entry) => {
      const hold = handleOf(entry) as H;
      // Code that ran since the grant may have ended the hold. The release rejects if it was lost.
      if (!hold.isValid) return entry.release().then(() => Promise.reject(lockNotHeld(this.name)));
      // A lazy thenable, such as a query, starts when it is resolved: that too is under the hold.
      const start = (): Promise<Awaited<T>> => Promise.resolve(fn(hold));
      const { ownCall } = this.#objectUse;
      const work = this.#lock.isExplicit ? start : () => runWithHold(entry, ownCall, start);
      return runThenRelease(work, entry, this.#lock.holds.events);
    });
  }

  unlock(): Promise<void> {
    const found = resolveCaller(this.#lock, currentContext(), this.#objectUse);
    if (found === undefined)
      return Promise.reject(lockNotHeld(this.name, selfWaitHint(this.#lock)));
    const { hold, through } = found;
    if (through === 'flow') return hold.unlockTarget.release();
    if (through === 'object') return this.#releaseForHelper(hold);
    // In a `client.thread` the oldest goes first, which is no sign of a leak.
    for (const each of [hold, ...hold.members]) each.heirs = 0;
    return hold.release();
  }

  /** Its promise must reach the user as it is: an `async` wrapper would be given the hold instead. */
  protected acquireForCaller<R>(form: CallForm<R>, args: readonly unknown[]): Promise<R> {
    const awaitedGrant = new AwaitedGrant(this.#lock.isExplicit);
    const promise = this.#call(form, args, awaitedGrant);
    awaitedGrant.watch(promise);
    return promise;
  }

  /** What the calling flow holds, or else what was taken anywhere in its `client.thread`. */
  protected callersEntry(): ContextHold | undefined {
    return resolveCaller(this.#lock, currentContext())?.hold;
  }

  /** The flow that awaits this is marked, so that a second `unlock()` cannot free the next hold. */
  #releaseForHelper(entry: ContextHold): Promise<void> {
    if (this.#objectUse.isReentered) return entry.release();
    const awaited = new AwaitedGrant(false);
    const released = entry
      .release()
      .finally(() => awaited.settle(this.#objectUse.newHelperVisit()));
    awaited.watch(released);
    return released;
  }

  #call<R>(
    form: CallForm<R>,
    args: readonly unknown[],
    awaitedGrant: AwaitedGrant | undefined,
  ): Promise<R> {
    return new Promise((resolve, reject) => {
      new LockCall(this.#lock, this.#objectUse, form, awaitedGrant, resolve, reject).start(args);
    });
  }
}

rejectSurplus(BaseLock, { withLock: 2 });
warnOfSurplus(BaseLock, { unlock: 0, isHeldByCurrentThread: 0 });
