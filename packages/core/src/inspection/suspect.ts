import type { ContextHold } from '../context/context-hold.js';
import { someHold } from '../context/hold-map.js';
import type { Acquisition } from '../engine/hold/acquisition.js';
import type { HeldLease } from '../engine/hold/held-lease.js';
import { HoldEntry } from '../engine/hold/hold-entry.js';
import { isKeptAsHash } from '../engine/hold/leasable.js';

/** A lasting wait by a flow that holds locks. */
export interface Suspect {
  readonly call: Acquisition;
  readonly waitId: string;
  /** The key that it waits for. */
  readonly wanted: string;
  /** Each is true if the wait runs under it, and false if it is only the same `client.thread`'s. */
  readonly leases: ReadonlyMap<HeldLease, boolean>;
  /** The cycles through it that have been told of. */
  readonly reported: Set<string>;
  /** When it began, by Redis's clock. It is set with its first notice. */
  since?: number;
  /** When to post its notices again. */
  dueAt: number;
}

/** Nothing for a wait that cannot be shown to be part of a deadlock. */
export function suspectIn(call: Acquisition, clientId: string): Suspect | undefined {
  const { primitive, terms, context } = call;
  // Any one of a semaphore's holders, or a RedLock's other members, could end such a wait.
  if (!isKeptAsHash(primitive) || terms.isDispensable) return undefined;
  const leases = new Map<HeldLease, boolean>();
  const collect = (hold: ContextHold, isUnder = true): false => {
    const lease = hold instanceof HoldEntry ? hold.lease : undefined;
    if (lease && isKeptAsHash(lease.primitive) && lease.primitive.server === primitive.server) {
      leases.set(lease, isUnder);
    }
    return false;
  };
  // A `withLock` that the wait is not under is another branch's, which goes on without it.
  terms.caller?.thread?.some((hold) => !hold.scoped && collect(hold, false));
  for (const each of [terms.caller, context]) someHold(each?.holds, collect);
  if (leases.size === 0) return undefined;
  const waitId = `${clientId}:${call.callId}`;
  return { call, waitId, wanted: primitive.keys.main, leases, reported: new Set(), dueAt: 0 };
}
