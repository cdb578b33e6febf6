import { lockNotHeld } from '../api/errors.js';
import type { Hold, Lockable, LockOptions, TryResult } from '../api/locks.js';
import { BareCall } from '../context/bare-call.js';
import type { ContextHold } from '../context/context-hold.js';
import { currentContext } from '../context/context.js';
import { NativePromise } from '../context/promise-interceptor.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import { checkFunction } from '../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../api/options/surplus.js';
import { lockTerms, termsFromOptions, tryLockTerms } from './arguments.js';
import {
  holdOfCaller,
  holdOfThread,
  holdToUnlock,
  isUnlockInDoubt,
  notHeldHint,
} from './caller.js';
import { isHeldInRedis } from './hold-count.js';
import { handleOf } from './hold-handle.js';
import { type CallForm, LockCall } from './lock-call.js';
import { runThenRelease } from './run-then-release.js';

const TRY_LOCK: CallForm<boolean> = { terms: tryLockTerms, granted: () => true, busy: false };
const LOCK: CallForm<Hold> = { terms: lockTerms, granted: handleOf };
const WITH_LOCK = withFunction(Infinity);
const TRY_WITH_LOCK: CallForm<ContextHold | false> = { ...withFunction(0), busy: false };

function withFunction(defaultWait: number): CallForm<ContextHold> {
  return {
    terms: (lock, [fn, options]) => {
      checkFunction(fn, 'fn', lock.name);
      return termsFromOptions(lock, options, defaultWait);
    },
    granted: (entry) => entry,
  };
}

/** The lock API and its thread rules, over anything that can be held. */
export class BaseLock<H extends Hold = Hold> implements Lockable<H> {
  readonly name: string;
  readonly #lock: AcquirableLock;

  constructor(lock: AcquirableLock) {
    this.name = lock.name;
    this.#lock = lock;
  }

  /** What is behind a lock object, if the value is one. */
  static acquirableOf(value: unknown): AcquirableLock | undefined {
    return typeof value === 'object' && value !== null && #lock in value ? value.#lock : undefined;
  }

  get hold(): H | undefined {
    const entry = holdOfCaller(this.#lock, currentContext());
    return entry && (handleOf(entry) as H);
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

  withLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<Awaited<T>> {
    return this.#call(WITH_LOCK, [fn, options], undefined).then((entry) => this.#run(fn, entry));
  }

  tryWithLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<TryResult<Awaited<T>>> {
    return this.#call(TRY_WITH_LOCK, [fn, options], undefined).then((entry) =>
      entry ? this.#run(fn, entry).then((value) => ({ ran: true, value })) : { ran: false },
    );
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
    const promise = this.#call(form, args, bareCall);
    bareCall.watch(promise);
    return promise;
  }

  protected threadsEntry(): Promise<ContextHold | undefined> {
    return holdOfThread(this.#lock, currentContext());
  }

  #run<T>(fn: (hold: H) => T, entry: ContextHold): Promise<Awaited<T>> {
    const hold = handleOf(entry) as H;
    // Code that ran since the grant may have ended the hold. The release rejects if it was lost.
    if (!entry.check()) return entry.release().then(() => Promise.reject(lockNotHeld(this.name)));
    // A lazy thenable, such as a query, starts when it is resolved: that too is under the hold.
    const start = (): Promise<Awaited<T>> => Promise.resolve(fn(hold));
    return runThenRelease(start, entry, this.#lock.isExplicit, this.#lock.holds.events);
  }

  #release(hold: ContextHold | undefined): Promise<void> {
    return hold?.release() ?? Promise.reject(lockNotHeld(this.name, notHeldHint(this.#lock)));
  }

  #call<R>(
    form: CallForm<R>,
    args: readonly unknown[],
    bareCall: BareCall | undefined,
  ): Promise<R> {
    return new NativePromise((resolve, reject) => {
      new LockCall(this.#lock, form, bareCall, resolve, reject).start(args);
    });
  }
}

rejectSurplus(BaseLock, { withLock: 2, tryWithLock: 2 });
warnOfSurplus(BaseLock, { unlock: 0, isHeldByCurrentThread: 0 });
