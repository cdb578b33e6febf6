// The one place that decides who a caller is, and so which hold its call means. See docs/threads.md.
import type { ContextHold } from '../context/context-hold.js';
import { findHold } from '../context/context.js';
import { type HoldMap, lookUp, withHold } from '../context/hold-map.js';
import type { ObjectUse } from '../context/object-use.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../engine/hold/acquirable.js';
import { invalid } from '../options/checks.js';
import { quote } from '../util/quote.js';

/** What the resolver needs to know of a lock. */
type Known = Pick<AcquirableLock, 'name' | 'lockId' | 'isExplicit' | 'concerns'>;

/** The hold that a caller has: its own, its `client.thread`'s, or one that a helper took for it. */
export interface Resolved {
  readonly hold: ContextHold;
  readonly through: 'flow' | 'thread' | 'object';
}

/** Only an `unlock()` passes `use`, the record of the object that it was called on. */
export function resolveCaller(
  lock: Known,
  caller: Context | undefined,
  use?: ObjectUse,
): Resolved | undefined {
  let hold = findHold(caller, lock.lockId);
  if (hold !== undefined) return { hold, through: 'flow' };
  hold = caller?.thread?.oldest(lock.lockId);
  if (hold !== undefined) return { hold, through: 'thread' };
  hold = lock.isExplicit ? undefined : use?.holdFor(caller);
  return hold && { hold, through: 'object' };
}

/** The holds that a call may re-enter, if it was `given` one or not. Throws if that will not do. */
export function holdsOfCall(
  lock: Known,
  caller: Context | undefined,
  given: ContextHold | undefined,
): Context | undefined {
  const inherited = lock.isExplicit ? undefined : caller;
  if (given === undefined) return inherited;
  if (!namesPartOf(lock, given)) {
    const message =
      `hold must be a hold of ${quote(lock.name)} from this client and this sort of lock, ` +
      `but is another, on ${quote(given.name)}.`;
    throw invalid(message, lock.name);
  }
  const ending = given.checkEnding();
  if (ending !== undefined) throw ending;
  const holds = withGiven(inherited?.holds, given);
  return { thread: inherited?.thread, holds, visits: inherited?.visits };
}

function withGiven(holds: HoldMap | undefined, given: ContextHold): HoldMap | undefined {
  for (const member of given.members) holds = withGiven(holds, member);
  // Code under a deeper level of the same hold would otherwise wait for that level to end.
  const own = lookUp(holds, given.lockId);
  const isDeeper = own?.identity === given.identity && own.serial >= given.serial;
  return isDeeper ? holds : withHold(holds, given);
}

function namesPartOf(lock: Known, hold: ContextHold): boolean {
  return lock.concerns(hold.lockId) || hold.members.some((each) => namesPartOf(lock, each));
}

/** Advice for a caller that may have been taken for another thread. */
export function selfWaitHint(lock: AcquirableLock): string {
  if (!lock.isHeldHere()) return '';
  return lock.isExplicit
    ? " This client holds it, perhaps for this very caller. Under reentry: 'explicit', a call" +
        ' re-enters only if its { hold } option is the innermost hold, and unlock() frees only what' +
        ' the caller itself awaited.'
    : ' This client holds it for another thread. If that was meant to be this one: only a direct' +
        " `await` binds a lock to its caller, and a socket's callbacks inherit none. Use withLock()," +
        ' the Hold, the { hold } option or client.thread().';
}
