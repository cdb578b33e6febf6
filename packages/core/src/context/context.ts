import type { ContextHold } from './context-hold.js';
import { type HoldMap, lookUp, someHold, withHold } from './hold-map.js';
import { type CallRecord, type Context, pinStorage, storage } from './storage.js';
import { Thread } from './thread.js';

export function currentContext(): Context | undefined {
  return storage.getStore();
}

/** The innermost hold of a lock that a context has not given up. */
export function findHold(context: Context | undefined, lockId: string): ContextHold | undefined {
  return context && lookUp(context.holds, lockId);
}

export function findCall(context: Context | undefined, lockId: string): CallRecord | undefined {
  return context?.calls && lookUp(context.calls, lockId);
}

/** Whether a flow, or its `client.thread`, has a hold that passes a test. */
export function holdsAny(
  context: Context | undefined,
  test: (each: ContextHold) => boolean,
): boolean {
  return (
    someHold(context?.holds, test) ||
    someHold(context?.calls, ({ granted }) => granted !== undefined && test(granted)) ||
    context?.thread?.some(test) === true
  );
}

/** A context, plus a hold and its members. */
export function contextPlus(context: Context | undefined, hold: ContextHold): Context {
  const holds = withMembers(context?.holds, hold);
  return { thread: context?.thread, holds, calls: context?.calls };
}

function withMembers(holds: HoldMap | undefined, hold: ContextHold): HoldMap {
  for (const member of hold.members) holds = withMembers(holds, member);
  return withHold(holds, hold);
}

/** Runs `fn` so that it, and whatever it starts, is under the hold. */
export function runWithHold<T>(hold: ContextHold, fn: () => T): T {
  pinStorage();
  return storage.run(contextPlus(storage.getStore(), hold), fn);
}

export function runAsNewThread<T>(fn: () => T): T {
  pinStorage();
  return storage.run({ thread: new Thread(), holds: undefined, calls: undefined }, fn);
}

/** Runs `action` outside every hold, so that timers and sockets that it creates inherit none. */
export function detach<T>(action: () => T): T {
  return storage.getStore() === undefined ? action() : storage.run(undefined, action);
}
