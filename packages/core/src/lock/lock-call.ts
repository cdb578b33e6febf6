import type { BareCall } from '../context/bare-call.js';
import type { ContextHold } from '../context/context-hold.js';
import { NativePromise } from '../context/promise-interceptor.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import type { Terms } from '../line/terms.js';
import { stillTaken } from '../line/once-per-tick.js';
import type { Outcome } from '../line/resource.js';
import type { Callee } from './arguments.js';
import { selfWaitHint } from './caller.js';
import { type CallUnderHold, takeForCaller } from './call-under-hold.js';
import { holdersInTime } from './holders-in-time.js';

/** How one acquire method reads its arguments and words its result. */
export interface CallForm<R> {
  terms(lock: Callee, args: readonly unknown[]): Terms;
  granted(entry: ContextHold): R;
  /** The result when the lock stays taken. Without one, that is a `LOCK_TIMEOUT`. */
  readonly busy?: R;
}

/** One call of an acquire method: it records the grant under the thread rules, then settles. */
class LockCall<R> implements Outcome<ContextHold> {
  private terms: Terms | undefined = undefined;
  private underHold: CallUnderHold | undefined = undefined;

  constructor(
    private readonly lock: AcquirableLock,
    private readonly form: CallForm<R>,
    /** Absent for `withLock`, which binds the hold itself. */
    private readonly bareCall: BareCall | undefined,
    private readonly resolve: (result: R) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  start(args: readonly unknown[]): void {
    let terms;
    try {
      terms = this.terms = this.form.terms(this.lock, args);
    } catch (error) {
      return this.onFailed(error);
    }
    terms.resolver = this.resolve;
    this.underHold = takeForCaller(this.lock, terms, this);
  }

  onGranted(entry: ContextHold): void {
    const { lease, caller } = this.terms as Terms;
    entry.setScope(this.bareCall === undefined, lease > 0);
    caller?.thread?.add(entry);
    this.bareCall?.onGranted(entry);
    this.resolve(this.form.granted(entry));
  }

  onBusy(): void {
    const { form } = this;
    if (form.busy === undefined) return void this.timeOut(this.terms as Terms);
    this.bareCall?.onFailed(this.isStranger);
    this.resolve(form.busy);
  }

  onFailed(error: unknown): void {
    this.bareCall?.onFailed(this.isStranger);
    this.reject(error);
  }

  private get isStranger(): boolean {
    return this.underHold?.isStranger ?? false;
  }

  private async timeOut(terms: Terms): Promise<void> {
    const { lock } = this;
    const hint = selfWaitHint(lock, this.isStranger);
    this.onFailed(stillTaken(lock.name, terms, (await holdersInTime(lock, terms)) + hint));
  }
}

/** Makes one call of an acquire method, with the user's arguments. */
export function callLock<R>(
  lock: AcquirableLock,
  form: CallForm<R>,
  args: readonly unknown[],
  bareCall?: BareCall,
): Promise<R> {
  return new NativePromise((resolve, reject) => {
    new LockCall(lock, form, bareCall, resolve, reject).start(args);
  });
}
