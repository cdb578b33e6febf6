// Gives a hold to the function that awaits `lock()` or `tryLock()`, and to no other.
//
// Calling `enterWith` inside those methods would leak the hold to the caller's caller, to later ticks
// of an interval and to later requests on a socket. Instead, one promise hook finds the continuation
// that awaits our promise, and another enters the hold just as that continuation starts. Hooks slow
// every promise in the process, so each is on only while it has something to look for.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import v8 from 'node:v8';
import { soon } from '../util/timers.js';
import type { ContextHold } from './context-hold.js';
import { bind, contextPlus } from './context.js';
import { borrowStorage, pinStorage, returnStorage, storage, storeIsOnResource } from './storage.js';
import { type Visit, withVisit } from './visits.js';

type AnyPromise = Promise<unknown>;

// Other runtimes lack the hooks; there, only the other thread rules apply.
const hooks = process.versions.bun || process.versions.deno ? undefined : v8.promiseHooks;

class Identity {
  constructor(promise: AnyPromise) {
    return promise;
  }
}

/** A private field put on a promise. A Map or WeakMap with this much churn doubles the cost of GC. */
class Mark extends Identity {
  #grant: AwaitedGrant | undefined;

  static set(promise: AnyPromise, grant: AwaitedGrant): void {
    new Mark(promise).#grant = grant;
  }

  static get(promise: AnyPromise): AwaitedGrant | undefined {
    return #grant in promise ? promise.#grant : undefined;
  }
}

let unawaited = 0;
let inBurst = false;
let aboutToResume = 0;
let stopOnInit: (() => void) | undefined;
let stopOnBefore: (() => void) | undefined;

function onInit(promise: AnyPromise, parent: AnyPromise | undefined): void {
  if (parent !== undefined) Mark.get(parent)?.onAwaited(parent, promise);
}

function onBefore(promise: AnyPromise): void {
  Mark.get(promise)?.onResumed(promise);
}

/** Switching a hook costs more than a burst of calls does, so it stays on until the burst is over. */
function startLooking(): void {
  inBurst = true;
  void Promise.resolve().then(endBurst);
  stopOnInit = hooks?.onInit(onInit) as () => void;
}

function endBurst(): void {
  inBurst = false;
  stopIfAllAwaited();
}

function stopIfAllAwaited(): void {
  if (unawaited > 0 || inBurst) return;
  stopOnInit?.();
  stopOnInit = undefined;
}

/** Follows one call's promise to the continuation that first awaits it. */
export class AwaitedGrant {
  private promise: AnyPromise | undefined;
  private continuation: AnyPromise | undefined;
  private visit: Visit | undefined;
  private hold: ContextHold | undefined;
  private isFinished = false;
  private hasBorrowed = false;

  /** Under explicit re-entry a flow needs no visits, so it is followed only while it holds. */
  constructor(private readonly isExplicit: boolean) {}

  /** `promise` must be the very one that the caller is given. */
  watch(promise: AnyPromise): void {
    if (this.isFinished || hooks === undefined) return;
    this.hasBorrowed = this.isExplicit;
    if (this.isExplicit) borrowStorage();
    else pinStorage();
    this.promise = promise;
    Mark.set(promise, this);
    unawaited++;
    if (stopOnInit === undefined) startLooking();
  }

  /** Says what the flow that awaits is to have. Call it just before settling the promise. */
  settle(visit: Visit, hold?: ContextHold): void {
    if (hold !== undefined) hold.awaitedGrant = this;
    else if (this.isExplicit) return this.finish();
    this.visit = visit;
    this.hold = hold;
    if (this.continuation !== undefined) this.expectResumption(this.continuation);
    // A call that fails at once is awaited a moment later, or never.
    else if (hold === undefined) soon(() => this.stopLooking());
  }

  /** The call has left nothing to unlock, or no longer has. */
  finish(): void {
    this.isFinished = true;
    this.stopLooking();
    if (this.hasBorrowed) returnStorage();
    this.hasBorrowed = false;
  }

  stopLooking(): void {
    if (this.promise === undefined) return;
    this.promise = undefined;
    unawaited--;
    stopIfAllAwaited();
  }

  onAwaited(promise: AnyPromise, continuation: AnyPromise): void {
    if (promise !== this.promise) return;
    this.stopLooking();
    this.continuation = continuation;
    if (this.visit !== undefined) this.expectResumption(continuation);
  }

  onResumed(continuation: AnyPromise): void {
    if (continuation !== this.continuation) return;
    this.continuation = undefined;
    if (--aboutToResume === 0) {
      stopOnBefore?.();
      stopOnBefore = undefined;
    }
    if ((this.isExplicit && this.isFinished) || this.enterIfRunning(continuation)) return;
    // Starting any async hook or storage moves Node's promise hook behind ours. It is next to run.
    const behindNode = createHook({
      before: () => {
        behindNode.disable();
        this.enterIfRunning(continuation);
      },
    }).enable();
  }

  private enterIfRunning(continuation: AnyPromise): boolean {
    if (storeIsOnResource && executionAsyncResource() !== continuation) return false;
    this.enter();
    return true;
  }

  private enter(): void {
    const { hold } = this;
    const before = storage.getStore();
    // What a `client.thread` took stays its own, though its promise is passed out.
    const binds = hold !== undefined && (hold.thread ?? before?.thread) === before?.thread;
    if (binds) bind(hold);
    storage.enterWith({
      thread: before?.thread,
      holds: (binds ? contextPlus(before, hold) : before)?.holds,
      visits: this.isExplicit ? before?.visits : withVisit(before?.visits, this.visit as Visit),
    });
  }

  private expectResumption(continuation: AnyPromise): void {
    Mark.set(continuation, this);
    aboutToResume++;
    // Registered anew for each burst of grants, which keeps it behind Node's own hook.
    stopOnBefore ??= hooks?.onBefore(onBefore) as () => void;
  }
}
