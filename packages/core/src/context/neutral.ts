import { AsyncResource } from 'node:async_hooks';

// Where Node keeps the stores of an async resource: before version 24, and since.
const STORE_KEYS = ['kResourceStore', 'context_frame'];

const blank = new AsyncResource('Leasehold');
// This module may itself be loaded during a request, and Node has no call for an empty context.
for (const key of Object.getOwnPropertySymbols(blank)) {
  if (STORE_KEYS.includes(key.description ?? '')) Reflect.set(blank, key, undefined);
}

/** Runs the application's code outside every hold, and outside every request's own stores. */
export function runNeutral<T>(action: () => T): T {
  // A scope of its own, or an `enterWith` in one action would stay for the next.
  return blank.runInAsyncScope(() => new AsyncResource('Leasehold')).runInAsyncScope(action);
}
