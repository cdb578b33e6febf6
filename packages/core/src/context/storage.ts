import { AsyncLocalStorage } from 'node:async_hooks';
// eslint-disable-next-line no-restricted-imports -- The storage is the process's, and when it stops changes no result.
import { realClock } from '@leasehold/watchdog';
import type { ContextHold } from './context-hold.js';
import type { HoldMap, HoldMapEntry } from './hold-map.js';
import { keepsStoreOnResource } from './private-fields.js';
import type { Thread } from './thread.js';

/** A `lock()` or `tryLock()` of a flow's own, as its `unlock()` must take it into account. */
export interface CallRecord extends HoldMapEntry {
  readonly granted: ContextHold | undefined;
  /** If the call failed, the hold that it had started under. */
  readonly failedUnder: ContextHold | undefined;
  /** Whether that hold's function was not awaiting the call. */
  readonly isStranger: boolean;
}

/** The holds that a flow of async calls has started under. It is immutable, so a flow never sees what another adds. */
export interface Context {
  /** The enclosing `client.thread`, if any. */
  readonly thread: Thread | undefined;
  readonly holds: HoldMap | undefined;
  /** Its calls that have failed under a hold. Where there are no promise hooks, all of its calls. */
  readonly calls: HoldMap<CallRecord> | undefined;
}

// All clients share one storage, because before Node 24 each one slows every promise in the
// process.
export const storage = new AsyncLocalStorage<Context | undefined>();

export const storeIsOnResource = keepsStoreOnResource(storage);

let isOn = false;
let isPinned = false;
let borrowers = 0;
let isStopDue = false;

/** Turn Node's hooks on now: they must see the caller's `await`, and must run before ours. */
function turnOn(): void {
  if (isOn) return;
  isOn = true;
  storage.run({ thread: undefined, holds: undefined, calls: undefined }, () => undefined);
}

/** Keeps the storage on for good, as threads and implicit re-entry need it. */
export function pinStorage(): void {
  isPinned = true;
  turnOn();
}

/** Keeps the storage on until {@link returnStorage}. */
export function borrowStorage(): void {
  borrowers++;
  turnOn();
}

export function returnStorage(): void {
  if (--borrowers > 0 || isPinned || isStopDue || !storeIsOnResource) return;
  // Wait a turn before stopping, since a loop may be about to lock again.
  isStopDue = true;
  realClock.setImmediate(stopIfUnused);
}

function stopIfUnused(): void {
  isStopDue = false;
  if (borrowers > 0 || isPinned) return;
  isOn = false;
  storage.disable();
}
