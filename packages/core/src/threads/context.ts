import { AsyncLocalStorage } from 'node:async_hooks';
import type { Holding } from './holding.js';
import { type HoldingMap, lookUp, withHolding } from './holding-map.js';
import { Thread } from './thread.js';

/** What a flow of async calls holds. It is immutable, so a flow never sees what another adds. */
export interface Context {
  /** The enclosing `client.thread`, if any. */
  readonly thread: Thread | undefined;
  readonly holdings: HoldingMap | undefined;
}

// One for all clients, because before Node 24 each storage taxes every promise in the process.
export const storage = new AsyncLocalStorage<Context | undefined>();

/** The innermost holding of a slot that a context has not given up. */
export function findHolding(context: Context | undefined, slot: string): Holding | undefined {
  return context && lookUp(context.holdings, slot);
}

/** The current context, plus a holding and its members. */
export function contextWith(holding: Holding): Context {
  const context = storage.getStore();
  return { thread: context?.thread, holdings: withMembers(context?.holdings, holding) };
}

function withMembers(holdings: HoldingMap | undefined, holding: Holding): HoldingMap {
  for (const member of holding.members) holdings = withMembers(holdings, member);
  return withHolding(holdings, holding);
}

export function runAsNewThread<T>(fn: () => T): T {
  return storage.run({ thread: new Thread(), holdings: undefined }, fn);
}

/** Runs `action` outside every hold, so that timers and sockets that it creates inherit none. */
export function detach<T>(action: () => T): T {
  return storage.getStore() === undefined ? action() : storage.run(undefined, action);
}
