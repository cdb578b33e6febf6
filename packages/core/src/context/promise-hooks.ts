import { createHook, executionAsyncResource } from 'node:async_hooks';
import v8 from 'node:v8';
import type { AnyPromise } from './promise-ref.js';
import { storeIsOnResource } from './storage.js';

// Switching the hooks is slow, and another lock call often follows soon. So they stay on for this
// many more jobs, which costs under 1 ms.
const IDLE_JOBS = 1_000;

/** Bun and Deno throw here, or take a hook and never call it. */
function tryHooks(): boolean {
  let reported: unknown;
  try {
    const stop = v8.promiseHooks.onInit((promise) => void (reported = promise)) as () => void;
    const made = (async () => {})();
    stop();
    // Use the promise, or a minifier would remove it.
    return made === reported;
  } catch {
    return false;
  }
}

/** V8's promise hooks slow every promise in the process, so they are on only while they are needed. */
export class PromiseHooks {
  private stop: (() => void) | undefined;
  private users = 0;
  private idleJobs = 0;
  private works: boolean | undefined;

  private readonly callbacks: v8.HookCallbacks;

  /** An error in a hook ends the process, and `init` and `settled` can run with the stack nearly full. */
  constructor({ init, settled, before, after }: Required<v8.HookCallbacks>) {
    this.callbacks = {
      before,
      after,
      init(promise, parent) {
        try {
          init(promise, parent);
        } catch {
          // The stack has overflowed, as the application's own code is about to. Missing a promise
          // is safe: it only denies a re-entry or an unlock.
        }
      },
      settled(promise) {
        try {
          settled(promise);
        } catch {
          // As above.
        }
      },
    };
  }

  get areAvailable(): boolean {
    return (this.works ??= tryHooks());
  }

  /** Turns the hooks on for the jobs that are about to run. */
  wake(): void {
    this.idleJobs = 0;
    this.stop ??= v8.promiseHooks.createHook(this.callbacks) as () => void;
  }

  /** Keeps the hooks on until `release`. */
  retain(): void {
    this.users++;
    this.wake();
  }

  readonly release = (): void => {
    this.users--;
  };

  /** Call this at the end of each job. Says whether they have stopped. */
  stopIfIdle(): boolean {
    if (this.users > 0 || ++this.idleJobs < IDLE_JOBS) return false;
    this.stop?.();
    this.stop = undefined;
    return true;
  }

  /** From a `before` hook, runs `action` where it can read and change the job's storage. */
  inStorageOf(job: AnyPromise, action: () => void): void {
    if (!storeIsOnResource || executionAsyncResource() === job) return action();
    // Node's own hook has not run yet, as happens after anyone starts an async hook or a storage.
    // Run the action from an async hook, and register ours again so that they come after Node's.
    const behindNode = createHook({
      before: () => {
        behindNode.disable();
        action();
        this.stop?.();
        this.stop = undefined;
        this.wake();
      },
    }).enable();
  }
}
