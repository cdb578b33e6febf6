import type { ContextHold } from './context-hold.js';
import { contextPlus, findCall, findHold } from './context.js';
import { canFollow, followCall, followWhileHeld } from './follower.js';
import { withHold } from './hold-map.js';
import type { CallResult, Invocation, ResultSource } from './invocation.js';
import {
  borrowStorage,
  type CallRecord,
  type Context,
  pinStorage,
  returnStorage,
  storage,
} from './storage.js';

/**
 * One `lock()` or `tryLock()`, and its effect on the function that awaits it. After a grant, that
 * function may unlock. After a failure, it may not unlock a hold that it merely started under.
 *
 * Where there are no promise hooks, the call is put in the context as it is made. That also reaches
 * whatever its callers start next, so it is used for `unlock()` and never for re-entry.
 */
export class BareCall implements CallResult, CallRecord {
  granted: ContextHold | undefined = undefined;
  failedUnder: ContextHold | undefined = undefined;
  isStranger = false;
  private isPending = true;
  private wasAwaited = false;
  private hasBorrowed = false;
  /** Without hooks: the previous call on this lock in the context, which this one may hide. */
  private earlier: CallRecord | undefined = undefined;
  private wasConcurrent = false;

  constructor(
    readonly lockId: string,
    private readonly isExplicit: boolean,
    private readonly caller: Context | undefined,
  ) {
    // Under explicit re-entry nothing else needs the storage, so it is on only while this call does.
    this.hasBorrowed = isExplicit;
    if (isExplicit) borrowStorage();
    else pinStorage();
  }

  get passesUp(): boolean {
    return !this.isExplicit;
  }

  get isLive(): boolean {
    return (this.granted ?? this.failedUnder)?.isOver === false;
  }

  get identity(): object {
    return this;
  }

  get isReliedOn(): boolean {
    return this.isPending || (this.granted?.findable === true && this.granted.isReliedOn);
  }

  get findable(): boolean {
    if (this.isPending || (this.granted ?? this.failedUnder)?.findable) return true;
    // A call that was still pending when this one was made belongs to another caller, whose
    // `unlock()` must still find it.
    return (this.wasConcurrent || !this.granted) && this.earlier?.findable === true;
  }

  /** `promise` must be the very one that the caller is given. */
  watch(promise: Promise<unknown>): void {
    if (canFollow()) return followCall(promise, this);
    const earlier = findCall(this.caller, this.lockId) as BareCall | undefined;
    this.earlier = earlier?.isReliedOn === false ? earlier.earlier : earlier;
    this.wasConcurrent = earlier?.isPending ?? false;
    this.record(this.caller);
  }

  /** Call this, or `onFailed`, just before settling the promise. */
  onGranted(hold: ContextHold): void {
    this.isPending = false;
    this.granted = hold;
    hold.bareCall = this;
    if (canFollow()) followWhileHeld(hold);
  }

  /** `isStranger` means that the call started under a hold whose holder was not awaiting it. */
  onFailed(isStranger: boolean): void {
    this.isPending = false;
    this.isStranger = isStranger;
    this.failedUnder = findHold(this.caller, this.lockId);
    if (this.failedUnder !== undefined && canFollow()) followWhileHeld(this.failedUnder);
    this.finish();
  }

  /** Call this once there is nothing to unlock: the call has failed, or its hold has ended. */
  finish(): void {
    if (this.hasBorrowed) returnStorage();
    this.hasBorrowed = false;
  }

  enter(invocation: Invocation, source: ResultSource): boolean {
    const { granted, failedUnder } = this;
    if (granted?.findable) return this.enterGrant(granted, invocation, source);
    if (!failedUnder?.findable || failedUnder.unlocker === invocation) return false;
    const context = storage.getStore();
    // Record only the first failure under a hold, or a loop of `tryLock` would grow the context.
    if (findCall(context, this.lockId)?.failedUnder === failedUnder) return false;
    this.record(context);
    return true;
  }

  onPassedTo(invocation: Invocation): void {
    this.granted?.setUnlocker(invocation);
  }

  private enterGrant(hold: ContextHold, invocation: Invocation, source: ResultSource): boolean {
    const context = storage.getStore();
    // A hold that was taken in a `client.thread` stays there, even if its promise is passed out.
    if ((hold.thread ?? context?.thread) !== context?.thread) return false;
    // Inside a `client.thread` any code may unlock by name, so a helper has nothing to pass up.
    if (source === 'helper' && hold.thread !== undefined) return false;
    // Two callers may await one promise, and only the first is the holder.
    if (source !== 'helper' && this.wasAwaited) return false;
    this.wasAwaited ||= source === 'await';
    // A `.then` callback may have got the result first. If it has returned, this function takes
    // over.
    if (source !== 'helper' && !hold.holder?.isRunning) {
      hold.setHolder(invocation);
      invocation.isHolder = true;
    }
    this.onPassedTo(invocation);
    storage.enterWith(contextPlus(context, hold));
    return true;
  }

  private record(context: Context | undefined): void {
    const calls = withHold<CallRecord>(context?.calls, this);
    storage.enterWith({ thread: context?.thread, holds: context?.holds, calls });
  }
}
