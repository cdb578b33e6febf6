import type { Clock } from '@leasehold/watchdog';
import { type AwaitChain, nameOf, readAwaitChain } from '../context/await-chain.js';
import type { ContextHold } from '../context/context-hold.js';
import { holdsAny } from '../context/context.js';
import { someHold, stackOf } from '../context/hold-map.js';
import type { Acquisition } from '../lease/acquisition.js';
import type { HeldLease } from '../lease/held-lease.js';
import { HoldEntry } from '../lease/hold-entry.js';
import { LockResource } from '../lock/lock-resource.js';
import { findAwaiting, nameHolders } from '../lock/inherited-holds.js';
import type { AgeObserver } from '../util/ageing.js';

/**
 * The value is true if the holder awaits the wait, and false if they only share a `client.thread`.
 */
type Leases = ReadonlyMap<HeldLease, boolean>;

/** A lasting wait that a holder may be awaiting. */
export interface DeadlockCandidate {
  readonly call: Acquisition;
  readonly waitId: string;
  /** The key that it waits for. */
  readonly wanted: string;
  readonly startedUnderHold: boolean;
  leases: Leases;
  /** The cycles through it that have already been reported. */
  readonly reported: Set<string>;
  /** When it began, by Redis's clock. It is set when its first record is posted. */
  since?: number;
  /** The posts that its first search found, any of which may be older than it is. */
  firstLook?: ReadonlySet<string>;
  /** When to post its records again. */
  dueAt: number;
}

/** Under explicit re-entry no context has a `withLock`'s hold, so it is found by its holder's name. */
class LastingHolds implements AgeObserver<HeldLease> {
  private readonly unnamed = new Set<HeldLease>();
  private readonly names = new Map<HeldLease, string>();
  private readonly byName = new Map<string | null, Set<HeldLease>>();

  get isEmpty(): boolean {
    return this.unnamed.size + this.names.size === 0;
  }

  onLasting(lease: HeldLease): void {
    if (lease.primitive instanceof LockResource) this.unnamed.add(lease);
  }

  onEnded(lease: HeldLease): void {
    const name = this.names.get(lease) ?? null;
    const leases = this.byName.get(name);
    this.unnamed.delete(lease);
    this.names.delete(lease);
    if (leases?.delete(lease) && leases.size === 0) this.byName.delete(name);
  }

  /**
   * This is done on demand, since a group's member has no holder until the whole group is granted.
   */
  nameHolders(): void {
    for (const lease of this.unnamed) {
      const holder = (lease.dependant as { first?: ContextHold } | undefined)?.first?.holder;
      if (holder === undefined) continue;
      const name = nameOf(holder);
      this.unnamed.delete(lease);
      this.names.set(lease, name);
      this.byName.set(name, (this.byName.get(name) ?? new Set()).add(lease));
    }
  }

  in(chain: AwaitChain): HeldLease[] {
    return [...chain].flatMap((name) => [...(this.byName.get(name) ?? [])]);
  }
}

/** Shared by all clients, since a holder can await a call on another client. */
export const lastingHolds = new LastingHolds();

/** Returns `undefined` for a wait that cannot be shown to be part of a deadlock. */
export function candidateFor(call: Acquisition, clientId: string): DeadlockCandidate | undefined {
  const { primitive, terms, context } = call;
  // Any one of a semaphore's holders, or a RedLock's other members, could end such a wait.
  if (!(primitive instanceof LockResource) || terms.isDispensable) return undefined;
  const startedUnderHold = [terms.caller, context].some((each) => holdsAny(each, () => true));
  if (!startedUnderHold && lastingHolds.isEmpty) return undefined;
  const waitId = `${clientId}:${call.callId}`;
  const wanted = primitive.keys.main;
  return {
    call,
    waitId,
    wanted,
    startedUnderHold,
    leases: new Map(),
    reported: new Set(),
    dueAt: 0,
  };
}

/** The holds on the same server that cannot end before this wait does. */
export async function findAwaitingHolds(call: Acquisition, clock: Clock): Promise<Leases> {
  const { caller, resolver } = call.terms;
  const { server } = call.primitive as LockResource;
  const leases = new Map<HeldLease, boolean>();
  const add = (lease: HeldLease, isAwaiting: boolean): void => {
    const { primitive } = lease;
    if (primitive instanceof LockResource && primitive.server === server)
      leases.set(lease, isAwaiting);
  };
  const collect = (hold: ContextHold | undefined, isAwaiting = true): false => {
    if (hold instanceof HoldEntry) add(hold.lease, isAwaiting);
    return false;
  };
  const stackFor = ({ lockId }: ContextHold) => stackOf(caller?.holds, lockId);

  someHold(caller?.holds, (hold) => {
    nameHolders(stackFor(hold));
    return false;
  });
  lastingHolds.nameHolders();
  const chain = await new Promise<AwaitChain>((report) =>
    resolver ? readAwaitChain(clock, resolver, report) : report(new Set()),
  );
  // Skip a `withLock` of the same thread: unless it awaits the call, it can finish without it.
  caller?.thread?.some((hold) => !hold.scoped && collect(hold, false));
  someHold(caller?.holds, (hold) => collect(findAwaiting(stackFor(hold), chain)?.hold));
  for (const lease of lastingHolds.in(chain)) add(lease, true);
  // Add the `hold` option's hold, and the members that the call's group has been granted so far.
  someHold(call.context?.holds, (hold) => collect(hold));
  return leases;
}
