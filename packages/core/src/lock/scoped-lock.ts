import { lockNotHeld } from '../api/errors.js';
import type { Hold, LockOptions, TryResult } from '../api/locks.js';
import { checkFunction } from '../api/options/checks.js';
import { rejectSurplus } from '../api/options/surplus.js';
import type { ContextHold } from '../context/context-hold.js';
import { currentContext } from '../context/context.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import { termsFromOptions } from './arguments.js';
import { holdOfCaller } from './caller.js';
import { handleOf } from './hold-handle.js';
import { type CallForm, callLock } from './lock-call.js';
import { runThenRelease } from './run-then-release.js';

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

/** The part of the lock API that holds a lock for as long as a function runs. */
export class ScopedLock<H extends Hold = Hold> {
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

  withLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<Awaited<T>> {
    return callLock(this.#lock, WITH_LOCK, [fn, options]).then((entry) => this.#run(fn, entry));
  }

  tryWithLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<TryResult<Awaited<T>>> {
    return callLock(this.#lock, TRY_WITH_LOCK, [fn, options]).then((entry) =>
      entry ? this.#run(fn, entry).then((value) => ({ ran: true, value })) : { ran: false },
    );
  }

  #run<T>(fn: (hold: H) => T, entry: ContextHold): Promise<Awaited<T>> {
    const hold = handleOf(entry) as H;
    // Code that ran since the grant may have ended the hold. The release rejects if it was lost.
    if (!entry.check()) return entry.release().then(() => Promise.reject(lockNotHeld(this.name)));
    // A lazy thenable, such as a query, starts when it is resolved: that too is under the hold.
    const start = (): Promise<Awaited<T>> => Promise.resolve(fn(hold));
    return runThenRelease(start, entry, this.#lock.isExplicit, this.#lock.holds.events);
  }
}

rejectSurplus(ScopedLock, { withLock: 2, tryWithLock: 2 });
