import type { ContextHold } from './context-hold.js';
import { type HoldMap, lookUp, someHold, withHold } from './hold-map.js';
import { guardHandles } from './shared-handles.js';
import { type Context, pinStorage, storage } from './storage.js';
import { Thread } from './thread.js';
import { type Visit, withVisit } from './visits.js';

export function currentContext(): Context | undefined {
  return storage.getStore();
}

/** The innermost hold of a lock that a context has not given up. */
export function findHold(context: Context | undefined, lockId: string): ContextHold | undefined {
  return context && lookUp(context.holds, lockId);
}

/** Whether a flow, or its `client.thread`, has a hold that passes a test. */
export function holdsAny(
  context: Context | undefined,
  test: (each: ContextHold) => boolean,
): boolean {
  return someHold(context?.holds, test) || context?.thread?.some(test) === true;
}

/** A context, plus a hold and its members. */
export function contextPlus(context: Context | undefined, hold: ContextHold): Context {
  const holds = withMembers(context?.holds, hold);
  return { thread: context?.thread, holds, visits: context?.visits };
}

function withMembers(holds: HoldMap | undefined, hold: ContextHold): HoldMap {
  for (const member of hold.members) holds = withMembers(holds, member);
  return withHold(holds, hold);
}

/** A hold is entering a flow's context. */
export function bind(hold: ContextHold): void {
  if (hold.unguard !== undefined) return;
  hold.unguard = guardHandles();
  // The members of a lost group can still be re-entered one by one.
  for (const member of hold.members) bind(member);
}

/** Runs `fn` so that it, and whatever it starts, has the hold and the visit. */
export function runWithHold<T>(hold: ContextHold, visit: Visit | undefined, fn: () => T): T {
  pinStorage();
  bind(hold);
  const outer = storage.getStore();
  const holds = withMembers(outer?.holds, hold);
  const visits = visit === undefined ? outer?.visits : withVisit(outer?.visits, visit);
  return storage.run({ thread: outer?.thread, holds, visits }, fn);
}

export function runAsNewThread<T>(fn: () => T): T {
  pinStorage();
  return storage.run({ thread: new Thread(), holds: undefined, visits: undefined }, fn);
}

/** Runs `action` outside every hold, so that timers and sockets that it creates inherit none. */
export function detach<T>(action: () => T): T {
  return storage.getStore() === undefined ? action() : storage.run(undefined, action);
}
