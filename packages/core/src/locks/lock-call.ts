import type { Terms } from '../arguments/terms.js';
import type { Outcome } from '../engine/primitive.js';
import { lockTimeout } from '../errors.js';
import type { AwaitedGrant } from '../threads/awaited-grant.js';
import { findHolding, storage } from '../threads/context.js';
import type { Holding } from '../threads/holding.js';
import type { ObjectUse } from '../threads/object-use.js';
import type { Thread } from '../threads/thread.js';
import type { Holdable } from './holdable.js';

/** How one acquire method reads its arguments and words its result. */
export interface CallForm<R> {
  terms(name: string, args: readonly unknown[]): Terms;
  granted(holding: Holding): R;
  /** The result when the lock stays taken. Without one, that is a `LOCK_TIMEOUT`. */
  readonly busy?: R;
}

/** One call of an acquire method: it records the grant under the thread rules, then settles. */
export class LockCall<R> implements Outcome<Holding> {
  private thread: Thread | undefined = undefined;

  constructor(
    private readonly holdable: Holdable,
    private readonly objectUse: ObjectUse,
    private readonly form: CallForm<R>,
    private readonly terms: Terms,
    /** Absent for `withLock`, which binds the hold itself. */
    private readonly awaitedGrant: AwaitedGrant | undefined,
    private readonly resolve: (result: R) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  start(): void {
    const context = storage.getStore();
    const outer = findHolding(context, this.holdable.slot);
    this.thread = context?.thread;
    this.objectUse.begin(outer?.claimsThread ? outer.identity : undefined);
    this.holdable.take(this.terms, context, this);
  }

  onGranted(holding: Holding): void {
    holding.scoped = this.awaitedGrant === undefined;
    this.thread?.add(holding);
    this.objectUse.grant(holding);
    this.awaitedGrant?.grant(holding);
    this.resolve(this.form.granted(holding));
  }

  onBusy(): void {
    const { form, holdable } = this;
    if (form.busy === undefined) {
      return this.onFailed(lockTimeout(holdable.name, this.terms.wait, holdable.isHeldHere()));
    }
    this.end();
    this.resolve(form.busy);
  }

  onFailed(error: unknown): void {
    this.end();
    this.reject(error);
  }

  private end(): void {
    this.objectUse.end();
    this.awaitedGrant?.cancel();
  }
}
