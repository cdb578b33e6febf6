import { AsyncResource } from 'node:async_hooks';
import { clearStores } from './private-fields.js';

const blank = new AsyncResource('Leasehold');
// This module may itself be loaded during a request, and Node has no call for an empty context.
clearStores(blank);

/** Runs the application's code outside every hold, and outside every request's own stores. */
export function runNeutral<T>(action: () => T): T {
  // Use a new scope each time, or an `enterWith` in one action would leak into the next.
  return blank.runInAsyncScope(() => new AsyncResource('Leasehold')).runInAsyncScope(action);
}
