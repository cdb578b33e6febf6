import type { FencedHold, FencedLock } from '../../api/locks.js';
import type { ContextHold } from '../../context/context-hold.js';
import { lockTerms, tryLockTerms } from '../../lock/arguments.js';
import type { CallForm } from '../../lock/lock-call.js';
import { NamedLock } from '../../lock/named-lock.js';
import { warnOfSurplus } from '../../api/options/surplus.js';
import type { Mutex } from './mutex.js';

const granted = (entry: ContextHold): number => entry.token as number;
const LOCK: CallForm<number> = { terms: lockTerms, granted };
const TRY_LOCK: CallForm<number | null> = { terms: tryLockTerms, granted, busy: null };

export class FencedNamedLock extends NamedLock<FencedHold> implements FencedLock {
  readonly #mutex: Mutex;

  constructor(mutex: Mutex) {
    super(mutex);
    this.#mutex = mutex;
  }

  lockAndGetToken(...args: unknown[]): Promise<number> {
    return this.acquireForCaller(LOCK, args);
  }

  tryLockAndGetToken(...args: unknown[]): Promise<number | null> {
    return this.acquireForCaller(TRY_LOCK, args);
  }

  async getToken(): Promise<number | null> {
    return (await this.#mutex.transport.call(this.#mutex.lastToken())) || null;
  }
}

warnOfSurplus(FencedNamedLock, { getToken: 0 });
