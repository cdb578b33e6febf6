// Gives a hold to the function that awaits `lock()` or `tryLock()`, and to no other.
//
// Calling `enterWith` inside those methods would leak the hold to the caller's caller, to later ticks
// of an interval and to later requests on a socket. Instead, one promise hook finds the continuation
// that awaits our promise, and another enters the hold just as that continuation starts. Hooks slow
// every promise in the process, so each is on only while it has something to look for.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import v8 from 'node:v8';
import { contextWith, storage } from './context.js';
import type { Holding } from './holding.js';

type AnyPromise = Promise<unknown>;

// Other runtimes lack the hooks; there, only the other thread rules apply.
const hooks = process.versions.bun || process.versions.deno ? undefined : v8.promiseHooks;
// Before Node 24 the store lives on the current async resource, which Node's own hook must have set.
const storeIsOnResource = 'enabled' in storage;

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

let started = false;

/** Node's hooks must be on before the caller's `await`, and so come before ours. */
function startStorage(): void {
  started = true;
  storage.run({ thread: undefined, holdings: undefined }, () => undefined);
}

/** Follows one call's promise to the continuation that first awaits it. */
export class AwaitedGrant {
  private promise: AnyPromise | undefined;
  private continuation: AnyPromise | undefined;
  private holding: Holding | undefined;
  private cancelled = false;

  /** `promise` must be the very one that the caller is given. */
  watch(promise: AnyPromise): void {
    if (this.cancelled || hooks === undefined) return;
    if (!started) startStorage();
    this.promise = promise;
    Mark.set(promise, this);
    unawaited++;
    if (stopOnInit === undefined) startLooking();
  }

  /** Call just before resolving the promise. */
  grant(holding: Holding): void {
    this.holding = holding;
    if (this.continuation === undefined) holding.awaitedGrant = this;
    else this.expectResumption(this.continuation);
  }

  cancel(): void {
    this.cancelled = true;
    this.stopLooking();
  }

  onAwaited(promise: AnyPromise, continuation: AnyPromise): void {
    if (promise !== this.promise) return;
    this.stopLooking();
    this.continuation = continuation;
    if (this.holding === undefined) return;
    this.holding.awaitedGrant = undefined;
    this.expectResumption(continuation);
  }

  onResumed(continuation: AnyPromise): void {
    if (continuation !== this.continuation) return;
    this.continuation = undefined;
    if (--aboutToResume === 0) {
      stopOnBefore?.();
      stopOnBefore = undefined;
    }
    if (this.enterIfRunning(continuation)) return;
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
    storage.enterWith(contextWith(this.holding as Holding));
    return true;
  }

  private expectResumption(continuation: AnyPromise): void {
    Mark.set(continuation, this);
    aboutToResume++;
    // Registered anew for each burst of grants, which keeps it behind Node's own hook.
    stopOnBefore ??= hooks?.onBefore(onBefore) as () => void;
  }

  private stopLooking(): void {
    if (this.promise === undefined) return;
    this.promise = undefined;
    unawaited--;
    stopIfAllAwaited();
  }
}
