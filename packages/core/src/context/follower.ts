// Follows the function that awaits a bare `lock()` or `tryLock()`. Unlike `withLock`, such a call
// has no callback, so none of our code is on that function's stack.
//
// To await an intercepted promise (see promise-interceptor.ts), V8 makes a wrapper promise, and
// tells the promise hooks which function that is for. So each such `await` shows exactly who is
// waiting. With that:
//
// - The call's result enters the context of the function that awaited it, as that resumes.
// - While that function holds the lock, it awaits everything through its marker, which
//   await-chain.ts can see. For this, each promise that it makes is intercepted until it is first
//   awaited or settles.
// - If it returns with the lock held, the result goes to whoever began to await it during the call.
import type { Holder } from './await-chain.js';
import { SyncCalls } from './sync-calls.js';
import type { ContextHold } from './context-hold.js';
import { type CallResult, Invocation } from './invocation.js';
import { JobOrder } from './job-order.js';
import { type AnyPromise, PromiseRef } from './promise-ref.js';
import { PromiseHooks } from './promise-hooks.js';
import {
  addContinuation,
  continuationsOf,
  findNote,
  passTo,
  passToAwaiters,
  noteOf,
  type PromiseNote,
} from './promise-notes.js';
import { type Reactions, PromiseInterceptor, type Then } from './promise-interceptor.js';

const hooks = new PromiseHooks({
  init: onCreated,
  settled: onSettled,
  before: onJobStart,
  after: onJobEnd,
});
const interceptor = new PromiseInterceptor({ onConstructorRead, onThenRead, onThen });
const jobOrder = new JobOrder();

/** Set once a lock call has been made in this job, so that its callers are about to await. */
let syncCalls: SyncCalls | undefined;
/**
 * The latest promise made since then, other than a call's or a continuation. It may be a
 * `Promise.all`.
 */
let latestPlain: AnyPromise | undefined;
/** Whether the promises that are being made are this file's own. */
let isUnobserved = false;

// The promise job that is running, and what it has done so far.
let job: AnyPromise | undefined;
let jobNote: PromiseNote | undefined;
let hasCreated = false;
let hasReadThen = false;

/** The followed function that this job runs. */
let running: Invocation | undefined;
/** The last promise that it has made or settled, and which of these things that was. */
let last: AnyPromise | undefined;
let lastStep: 'continued' | 'created' | 'settled' = 'created';
let combinator: AnyPromise | undefined;
let onLastQueued: ReturnType<JobOrder['watch']> | undefined;

// An `await` of an intercepted promise reads its `constructor`, makes a wrapper, reads its `then`,
// and continues from the wrapper. An `await` of a plain value makes a wrapper too.
let aboutToBeAwaited: AnyPromise | undefined;
let wrapper: AnyPromise | undefined;
let wrapped: AnyPromise | undefined;
/** The call whose promise that is, if any. */
let awaitedCall: CallResult | undefined;
/** The own promise of the function that the wrapper is for. */
let awaiter: AnyPromise | undefined;

export function canFollow(): boolean {
  return hooks.areAvailable;
}

/** Whether this holder is running right now, with no `await` between it and the caller. */
export function isRunningNow(holder: Holder): boolean {
  return running === holder;
}

/** Has `result` enter each function that awaits `promise`, which must be what the caller is given. */
export function followCall(promise: AnyPromise, result: CallResult): void {
  noteOf(promise).call = result;
  interceptor.interceptOwn(promise);
  latestPlain = undefined;
  startRecording(result);
}

/** Keeps following for as long as a hold can be re-entered. */
export function followWhileHeld(hold: ContextHold): void {
  if (hold.isOver || hold.stopFollowing !== undefined) return hooks.wake();
  hooks.retain();
  hold.stopFollowing = hooks.release;
}

function startRecording({ lockId }: CallResult): void {
  if (syncCalls === undefined) syncCalls = new SyncCalls(lockId);
  else syncCalls.add(lockId);
  hooks.wake();
}

function isHolderRunning(): boolean {
  return running !== undefined && running.isHolding;
}

/** `parent` is what a continuation waits for. For a wrapper it is the awaiting function's promise. */
function onCreated(promise: AnyPromise, parent: AnyPromise | undefined): void {
  if (isUnobserved) return;
  const awaited = aboutToBeAwaited;
  const isFirstInJob = !hasCreated;
  aboutToBeAwaited = undefined;
  hasCreated = true;
  if (running !== undefined) {
    last = promise;
    lastStep = parent === undefined ? 'created' : 'continued';
  }
  if (parent !== undefined) {
    if (parent === wrapper) return onAwaited(promise);
    if (parent !== awaited && (awaited !== undefined || parent === running?.promise)) {
      wrapper = promise;
      wrapped = awaited;
      awaiter = parent;
      return;
    }
    if (syncCalls !== undefined) record(parent, promise, syncCalls);
    else if (isFirstInJob && job !== undefined) noteAdoption(job, parent);
  } else if (syncCalls !== undefined && awaited === undefined) latestPlain = promise;
  if (isHolderRunning()) interceptor.intercept(promise);
}

function onAwaited(continuation: AnyPromise): void {
  const call = wrapped && awaitedCall;
  if (call !== undefined) {
    const note = noteOf(continuation);
    note.awaits = call;
    note.awaiter = awaiter;
  } else if (syncCalls && wrapped) addContinuation(wrapped, continuation, syncCalls);
  wrapper = wrapped = awaiter = undefined;
}

function record(promise: AnyPromise, continuation: AnyPromise, during: SyncCalls): void {
  addContinuation(promise, continuation, during);
  if (latestPlain !== undefined && latestPlain !== promise)
    noteOf(continuation).combinator = latestPlain;
}

/** V8 resolves one promise with another in a job whose first step is a `then` on the other. */
function noteAdoption(adopter: AnyPromise, adopted: AnyPromise): void {
  const isAwaited = jobNote?.continuations !== undefined || jobNote?.adoptedBy !== undefined;
  if (!isAwaited && findNote(adopted) === undefined) return;
  noteOf(adopted).adoptedBy ??= new PromiseRef(adopter);
  // Give the adopter a note too, so that a helper which returns its promise is noted in turn.
  noteOf(adopter);
}

function onSettled(promise: AnyPromise): void {
  if (isUnobserved) return;
  // Looking for a note that is absent is slow, so reuse the lookup made when the job started.
  const note = promise === job && !hasCreated ? jobNote : findNote(promise);
  if (note !== undefined) onNotedSettled(promise, note);
  if (running === undefined || promise === job) return;
  last = promise;
  lastStep = 'settled';
  if (note?.call === undefined) interceptor.restore(promise);
}

function onNotedSettled(promise: AnyPromise, note: PromiseNote): void {
  const { resultOf, elementResults, continuations, adoptedBy } = note;
  if (elementResults !== undefined) passToAwaiters(promise, elementResults);
  const hasReturned = resultOf !== undefined && resultOf === running;
  if (resultOf !== undefined) {
    // In code that is compiled to ES2016, one async function runs as a series of such callbacks.
    if (promise === job && !continuations && !adoptedBy) running &&= resultOf.endAndContinue();
    else passToAwaiters(promise, resultOf.end());
  }
  // The function has returned, so free its continuations. Those of any other promise may still be
  // needed, by the job that is settling it.
  if (hasReturned) continuations?.forEach((ref) => ref.clear());
  note.resultOf = note.elementResults = undefined;
}

function onJobStart(promise: AnyPromise): void {
  job = promise;
  syncCalls = undefined;
  hasCreated = hasReadThen = false;
  jobOrder.onJobStart(promise);
  const note = (jobNote = findNote(promise));
  if (note === undefined) return;
  const { resumes, awaits, inherits } = note;
  if (resumes === undefined && awaits === undefined && inherits === undefined) return;
  combinator = note.combinator;
  const source = note.awaiter === promise ? 'then' : 'await';
  const invocation = (running = invocationFor(promise, note));
  note.resumes = note.awaits = note.inherits = note.awaiter = note.combinator = undefined;
  if (!invocation.isIdentified) onLastQueued = unobserved(() => jobOrder.watch());
  if (awaits === undefined && inherits === undefined) return;
  hooks.inStorageOf(promise, () => {
    if (awaits !== undefined) invocation.receive(awaits, source);
    inherits?.forEach((result) => invocation.receive(result, 'helper'));
  });
}

function invocationFor(continuation: AnyPromise, note: PromiseNote): Invocation {
  const { resumes, continuations, adoptedBy } = note;
  // Only the continuation of a `.then` can itself be awaited, and it is its callback's own promise.
  const ownPromise = note.awaiter ?? (continuations || adoptedBy ? continuation : undefined);
  if (ownPromise === undefined) return resumes ?? new Invocation();
  const own = noteOf(ownPromise);
  own.resultOf ??= resumes?.isIdentified === false ? resumes : new Invocation();
  own.resultOf.promise = ownPromise;
  return own.resultOf;
}

/**
 * Works out where the running function will resume. If it awaited, that was its last step, so its
 * last continuation is the place. If it returned a promise nothing shows that, and we follow what
 * it started last. A wrong guess allows no re-entry, since the marker goes by the function's own
 * promise.
 */
function onJobEnd(): void {
  const invocation = running;
  if (invocation?.hasLiveResults) {
    if (last !== undefined && lastStep === 'continued') noteOf(last).resumes = invocation;
    else if (!invocation.isIdentified) followUnidentified(invocation);
  }
  if (onLastQueued !== undefined) {
    unobserved(() => onLastQueued?.((queued) => identify(invocation as Invocation, queued)));
  }
  running = last = job = jobNote = syncCalls = latestPlain = combinator = onLastQueued = undefined;
  aboutToBeAwaited = awaitedCall = wrapper = wrapped = awaiter = undefined;
  if (hooks.stopIfIdle()) PromiseRef.weakenAll();
}

/**
 * A helper's caller has awaited no lock call itself, so its own promise is unknown. Infer from its
 * last step whether it has returned.
 */
function followUnidentified(invocation: Invocation): void {
  if (last !== undefined) {
    if (lastStep !== 'settled') return;
    // The promise that it settled last is its own, unless it woke another request and then returned
    // a promise. So pass the results only to awaiters that began to wait in the same run as the
    // lock call.
    const results = invocation.end();
    passToAwaiters(last, results, (during) =>
      results.some(({ lockId }) => during.hasCalled(lockId)),
    );
  } else if (combinator !== undefined) {
    // A job that did nothing has handled an element of `Promise.all` other than the last.
    (noteOf(combinator).elementResults ??= []).push(...invocation.end());
  }
}

/**
 * Finds a function's own promise. When it returns a promise, the last job that it queues is for
 * that.
 */
function identify(invocation: Invocation, lastQueued: AnyPromise): void {
  if (invocation.isIdentified || !invocation.hasLiveResults) return;
  const note = findNote(lastQueued);
  if (note === undefined || note.resultOf !== undefined) return;
  const awaiters = continuationsOf(lastQueued);
  if (awaiters.length === 0 || awaiters.some((each) => findNote(each)?.resumes === invocation))
    return;
  note.resultOf = invocation;
  invocation.promise = lastQueued;
}

function unobserved<T>(action: () => T): T {
  isUnobserved = true;
  try {
    return action();
  } finally {
    isUnobserved = false;
  }
}

function onConstructorRead(promise: AnyPromise): boolean {
  awaitedCall = findNote(promise)?.call;
  if (awaitedCall !== undefined) startRecording(awaitedCall);
  aboutToBeAwaited = awaitedCall !== undefined || isHolderRunning() ? promise : undefined;
  if (aboutToBeAwaited === undefined) interceptor.restore(promise);
  return aboutToBeAwaited !== undefined;
}

function onThenRead(promise: AnyPromise): Then | undefined {
  hasReadThen = true;
  if (promise !== wrapped) {
    const call = findNote(promise)?.call;
    if (call !== undefined) startRecording(call);
    return undefined;
  }
  // An `await` is reading `then`, and will call what we return in a later job.
  if (awaitedCall === undefined) interceptor.restore(promise);
  const holder = running?.promise === awaiter ? running : undefined;
  return (...reactions) => resumeAfter(promise, reactions, holder);
}

function onThen(promise: AnyPromise, reactions: Reactions): AnyPromise {
  const call = findNote(promise)?.call;
  // V8 reads `then` as it resolves one promise with another, and calls it in a later job.
  const adopter = hasReadThen ? undefined : job;
  hasReadThen = true;
  if (call === undefined) interceptor.restore(promise);
  if (adopter !== undefined) return adopt(adopter, promise, reactions);
  const continuation = interceptor.nativeThen(promise, reactions);
  if (call === undefined) return continuation;
  // A `.catch` leaves a grant as it is, so whoever awaits that has awaited the call.
  if (typeof reactions[0] !== 'function') followCall(continuation, call);
  else Object.assign(noteOf(continuation), { awaits: call, awaiter: continuation });
  return continuation;
}

/** `adopter` is the promise of a function that has returned `promise`. */
function adopt(adopter: AnyPromise, promise: AnyPromise, reactions: Reactions): AnyPromise {
  const continuation = resumeAfter(promise, reactions, findNote(adopter)?.resultOf);
  const call = findNote(promise)?.call;
  // If a helper has returned the call's own promise, its caller gets the result through this job.
  noteOf(call === undefined ? promise : continuation).adoptedBy = new PromiseRef(adopter);
  if (call !== undefined) passTo(continuation, [call]);
  return continuation;
}

/** Resumes `waiter` when `promise` settles, through its marker if it holds a lock. */
function resumeAfter(
  promise: AnyPromise,
  reactions: Reactions,
  waiter: Invocation | undefined,
): AnyPromise {
  const marker = waiter?.isHolding ? waiter.marker : undefined;
  return unobserved(() => interceptor.nativeThen(promise, reactions, marker));
}
