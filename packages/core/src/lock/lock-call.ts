import { lockTimeout } from '../api/errors.js';
import type { AwaitedGrant } from '../context/awaited-grant.js';
import type { ContextHold } from '../context/context-hold.js';
import { currentContext, findHold } from '../context/context.js';
import type { ObjectUse } from '../context/object-use.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../engine/hold/acquirable.js';
import type { Terms } from '../engine/wait/terms.js';
import type { Outcome } from '../engine/wait/waitable.js';
import type { Callee } from './arguments.js';
import { holdsOfCall, selfWaitHint } from './caller.js';
import { timelyBlame } from './timely-blame.js';

/** How one acquire method reads its arguments and words its result. */
export interface CallForm<R> {
  terms(lock: Callee, args: readonly unknown[]): Terms;
  granted(entry: ContextHold): R;
  /** The result when the lock stays taken. Without one, that is a `LOCK_TIMEOUT`. */
  readonly busy?: R;
}

/** One call of an acquire method: it records the grant under the thread rules, then settles. */
export class LockCall<R> implements Outcome<ContextHold> {
  private readonly caller = currentContext();
  private terms: Terms | undefined = undefined;

  constructor(
    private readonly lock: AcquirableLock,
    private readonly objectUse: ObjectUse,
    private readonly form: CallForm<R>,
    /** Absent for `withLock`, which binds the hold itself. */
    private readonly awaitedGrant: AwaitedGrant | undefined,
    private readonly resolve: (result: R) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  start(args: readonly unknown[]): void {
    const { lock } = this;
    let terms, holds;
    try {
      terms = this.form.terms(lock, args);
      if (terms.ticket === undefined) holds = holdsOfCall(lock, this.caller, terms.hold);
    } catch (error) {
      // It has used the object all the same, and its `finally` is about to unlock.
      this.begin(this.caller);
      return this.onFailed(error);
    }
    this.terms = terms;
    this.begin(holds);
    lock.take(terms, holds, this);
  }

  onGranted(entry: ContextHold): void {
    const { objectUse } = this;
    entry.scoped = this.awaitedGrant === undefined;
    this.caller?.thread?.add(entry);
    objectUse.grant(entry, this.caller);
    this.awaitedGrant?.settle(objectUse.ownCall, entry);
    this.resolve(this.form.granted(entry));
  }

  onBusy(): void {
    const { form } = this;
    if (form.busy === undefined) return void this.timeOut(this.terms as Terms);
    this.end();
    this.resolve(form.busy);
  }

  onFailed(error: unknown): void {
    this.end();
    this.reject(error);
  }

  private async timeOut(terms: Terms): Promise<void> {
    const { lock } = this;
    const hint = selfWaitHint(lock);
    this.onFailed(lockTimeout(lock.name, terms.wait, (await timelyBlame(lock, terms)) + hint));
  }

  private begin(holds: Context | undefined): void {
    const outer = findHold(holds, this.lock.lockId);
    this.objectUse.begin(outer?.claimsThread ? outer.identity : undefined);
  }

  private end(): void {
    this.objectUse.remove();
    this.awaitedGrant?.settle(this.objectUse.ownCall);
  }
}
