// Which hold a caller means when it names none. See docs/threads.md.
import { areChainsHidden, readAwaitChain } from '../context/await-chain.js';
import type { ContextHold } from '../context/context-hold.js';
import { contextPlus, findCall, findHold } from '../context/context.js';
import { isRunningNow } from '../context/follower.js';
import { stackOf } from '../context/hold-map.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import { invalid } from '../api/options/checks.js';
import { quote } from '../util/quote.js';
import { findAwaiting, nameHolders } from './inherited-holds.js';

type Named = Pick<AcquirableLock, 'lockId'>;

/** The innermost hold that a flow has taken or started under. */
function holdInFlow({ lockId }: Named, caller: Context | undefined): ContextHold | undefined {
  const hold = findHold(caller, lockId);
  const granted = findCall(caller, lockId)?.granted;
  return granted?.findable && granted.serial > (hold?.serial ?? 0) ? granted : hold;
}

/** Whether the flow's own call has failed under this level, or under one within it. */
function hasFailedUnder(hold: ContextHold, caller: Context | undefined): boolean {
  const failedUnder = findCall(caller, hold.lockId)?.failedUnder;
  return failedUnder?.identity === hold.identity && failedUnder.serial >= hold.serial;
}

/** What an `unlock()` frees. A `finally` after a failed call must not free another caller's hold. */
export function holdToUnlock(lock: Named, caller: Context | undefined): ContextHold | undefined {
  const hold = holdInFlow(lock, caller);
  if (hold === undefined) return caller?.thread?.oldest(lock.lockId);
  return hasFailedUnder(hold, caller) ? undefined : hold.unlockTarget;
}

/**
 * Whether an `unlock()` must first be shown to be the holder's. Once another caller's job has asked for
 * the lock under this hold, its `finally` may be about to unlock, however its call was wrapped.
 */
export function isUnlockInDoubt({ hasStrangers, holder, thread }: ContextHold): boolean {
  if (!hasStrangers || holder === undefined || thread !== undefined) return false;
  return holder.isRunning && !isRunningNow(holder);
}

/** The hold that a caller has started under, or else what was taken anywhere in its `client.thread`. */
export function holdOfCaller(lock: Named, caller: Context | undefined): ContextHold | undefined {
  const hold = holdInFlow(lock, caller);
  if (hold === undefined) return caller?.thread?.oldest(lock.lockId);
  const isStranger = findCall(caller, lock.lockId)?.isStranger && hasFailedUnder(hold, caller);
  return isStranger ? undefined : hold;
}

/**
 * The same, unless the holder is running and is not awaiting the caller. Such a caller is another
 * thread, and must not take the answer as leave to go on without the lock.
 */
export function holdOfThread(
  lock: Pick<AcquirableLock, 'lockId' | 'clock'>,
  caller: Context | undefined,
): Promise<ContextHold | undefined> {
  const hold = holdOfCaller(lock, caller);
  const stack = stackOf(caller?.holds, lock.lockId);
  const isInDoubt = hold !== undefined && hold === stack?.hold && hold.holder?.isRunning;
  if (!isInDoubt) return Promise.resolve(hold);
  nameHolders(stack);
  return new Promise((resolve) => {
    readAwaitChain(lock.clock, resolve, (chain) => {
      resolve(areChainsHidden() ? hold : findAwaiting(stack, chain)?.hold);
    });
  });
}

/** What the `hold` option lets a call re-enter. Throws if it will not do. */
export function givenHolds(
  lock: Pick<AcquirableLock, 'name' | 'relatedIds'>,
  given: ContextHold,
): Context {
  if (!namesPartOf(new Set(lock.relatedIds), given)) {
    const message =
      `hold must be a hold of ${quote(lock.name)} from this client and this sort of lock, ` +
      `but is another, on ${quote(given.name)}.`;
    throw invalid(message, lock.name);
  }
  const ending = given.checkEnding();
  if (ending !== undefined) throw ending;
  return contextPlus(undefined, given);
}

function namesPartOf(lockIds: ReadonlySet<string>, hold: ContextHold): boolean {
  return lockIds.has(hold.lockId) || hold.members.some((each) => namesPartOf(lockIds, each));
}

/** For a call that has waited for the very hold that it started under. */
export function hiddenLinkAdvice(): string {
  const why = areChainsHidden()
    ? 'this runtime does not show who awaits a call'
    : 'the holder was not seen to await it. Some libraries hide that';
  return (
    ` It started under this client's own hold, but ${why}. If it is the holder's work, pass it` +
    ' { hold }. If it is not, start it in client.thread(), or give it a wait.'
  );
}

const EXPLICIT_HINT =
  " This client holds it, perhaps for this very caller. Under reentry: 'explicit', a call" +
  ' re-enters only if its { hold } option is the innermost hold, and unlock() frees only what' +
  ' the caller itself awaited.';

/** Advice for a caller that has timed out, and may have been taken for another thread. */
export function selfWaitHint(lock: AcquirableLock, isStrangerUnderHold: boolean): string {
  if (isStrangerUnderHold) return hiddenLinkAdvice();
  if (!lock.isHeldHere()) return '';
  if (lock.isExplicit) return EXPLICIT_HINT;
  return ' This client holds it for another thread. If that was meant to be this one, pass { hold }.';
}

/** Advice for an `unlock()` that has found nothing. */
export function notHeldHint(lock: AcquirableLock): string {
  if (!lock.isHeldHere()) return '';
  if (lock.isExplicit) return EXPLICIT_HINT;
  return (
    ' This client holds it for another thread. If that was meant to be this one: unlock() is for' +
    ' the function that has a direct `await` of the lock, and for the caller of a helper that locks' +
    ' before its first `await`. After a `yield`, and anywhere else, use withLock(), the Hold or client.thread().'
  );
}
