import type { SyncCalls } from './sync-calls.js';
import type { CallResult, Invocation } from './invocation.js';
import { type AnyPromise, PromiseRef } from './promise-ref.js';

// Promises can be resolved with each other in a ring.
const MOST_ADOPTIONS = 100;

/**
 * What is known of one promise. A continuation is the promise that V8 makes for an `await` or a
 * `.then`, and by which its hooks name the job that then runs.
 */
export class PromiseNote {
  /** Set on a lock call's own promise. */
  call: CallResult | undefined = undefined;
  /** The continuations that were made in the same run as a lock call, and that run's calls. */
  continuations: PromiseRef[] | undefined = undefined;
  continuedIn: SyncCalls | undefined = undefined;
  /** The promise that was resolved with it, as by `return promise`. */
  adoptedBy: PromiseRef | undefined = undefined;
  /** The followed function whose own promise it is. */
  resultOf: Invocation | undefined = undefined;

  /** On a continuation: the function that it resumes, if that is being followed. */
  resumes: Invocation | undefined = undefined;
  /** On a continuation: the call that it awaits itself, and its function's own promise. */
  awaits: CallResult | undefined = undefined;
  awaiter: AnyPromise | undefined = undefined;
  /** On a continuation: the promise that was made just before it, as by `Promise.all`. */
  combinator: AnyPromise | undefined = undefined;
  /** On a `Promise.all`: the results that its settled elements pass to whoever awaits it. */
  elementResults: CallResult[] | undefined = undefined;
  /** On a continuation: the results that a helper has passed to it. */
  inherits: CallResult[] | undefined = undefined;
}

class ReturnsItsArgument {
  constructor(promise: AnyPromise) {
    return promise;
  }
}

/** Puts a private field on a promise. A WeakMap with this much churn doubles the cost of GC. */
class Noted extends ReturnsItsArgument {
  readonly #note = new PromiseNote();

  static find(this: void, promise: AnyPromise): PromiseNote | undefined {
    return #note in promise ? promise.#note : undefined;
  }

  static of(this: void, promise: AnyPromise): PromiseNote {
    if (#note in promise) return promise.#note;
    try {
      return new Noted(promise).#note;
    } catch {
      // Newer engines refuse this for a frozen promise. It is then not followed, which is safe.
      return new PromiseNote();
    }
  }
}

export const findNote = Noted.find;
export const noteOf = Noted.of;

/** Keeps only those of the first run. Code that awaits the promise later is another caller. */
export function addContinuation(
  promise: AnyPromise,
  continuation: AnyPromise,
  syncCalls: SyncCalls,
): void {
  const note = noteOf(promise);
  if ((note.continuedIn ??= syncCalls) !== syncCalls) return;
  if (note.continuations === undefined) note.continuations = [new PromiseRef(continuation)];
  else note.continuations.push(new PromiseRef(continuation));
}

type SyncCallsTest = (syncCalls: SyncCalls) => boolean;

/**
 * The known continuations that a promise's result will reach, from the runs that pass `accepts`.
 */
export function continuationsOf(promise: AnyPromise, accepts?: SyncCallsTest): AnyPromise[] {
  let found: AnyPromise[] = [];
  let note = findNote(promise);
  for (let step = 0; note !== undefined && step < MOST_ADOPTIONS; step++) {
    const { continuations = [], continuedIn } = note;
    if (continuedIn !== undefined && (accepts?.(continuedIn) ?? true)) {
      found = found.concat(continuations.flatMap((each) => each.deref() ?? []));
    }
    const adopter = note.adoptedBy?.deref();
    note = adopter && findNote(adopter);
  }
  return found;
}

/** Has the continuations of a promise inherit these as they run. */
export function passToAwaiters(
  promise: AnyPromise,
  results: readonly CallResult[],
  accepts?: SyncCallsTest,
): void {
  if (results.length === 0) return;
  for (const each of continuationsOf(promise, accepts)) passTo(each, results);
}

export function passTo(continuation: AnyPromise, results: readonly CallResult[]): void {
  const note = noteOf(continuation);
  note.inherits = [...(note.inherits ?? []), ...results];
}
