// Every use of a field that Node keeps private. None has a public counterpart.
// test/drivers/private-fields.test.mjs fails if a version moves one.
import type { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';

// The symbols under which an async resource keeps its stores: before Node 24, and since.
const STORE_KEYS = ['kResourceStore', 'context_frame'];

/** Makes a resource forget the store of every `AsyncLocalStorage` that it was created under. */
export function clearStores(resource: AsyncResource): void {
  for (const key of Object.getOwnPropertySymbols(resource)) {
    if (STORE_KEYS.includes(key.description ?? '')) Reflect.set(resource, key, undefined);
  }
}

/** Before Node 24, an async hook copies the store to each new resource, where it then lives. */
export function keepsStoreOnResource(storage: AsyncLocalStorage<unknown>): boolean {
  return 'kResourceStore' in storage;
}
