import type { ClientProcess } from '../api/events.js';

/** A thread that holds a lock or waits for it. */
export interface LockParty {
  /** `<client id>:<thread id>`. For a holder, this is `hold.owner`, and for a permit its id. */
  readonly id: string;
  /** The `id` of its client. It is empty for a permit. */
  readonly clientId: string;
  /** Where it runs, or `null` if Redis cannot tell: it may be Java's, gone, or hidden by an ACL. */
  readonly process: ClientProcess | null;
}

/** A thread that holds a lock. A writer that also reads is listed once for each side. */
export interface LockOwner extends LockParty {
  /** `read` or `write` on a read-write lock, `permit` on a semaphore, otherwise `exclusive`. */
  readonly mode: 'exclusive' | 'read' | 'write' | 'permit';
  /** How many levels it holds. */
  readonly holdCount: number;
  /** Whether it has let go, and only its `minHold` keeps the lock taken. */
  readonly released: boolean;
  /** Whether it has handed the lock off, and the ticket is not claimed yet. */
  readonly handedOff: boolean;
  /**
   * When it was granted, in epoch milliseconds by Redis's clock. It may be `null` in a hold's first
   * second, and is for a token that `tryLock` or `lock` gave, and for Java's owners.
   */
  readonly since: number | null;
  /** The `note` of its call, which is known when `since` is. */
  readonly note: string | null;
}

/** A client whose calls have been waiting for a lock for a second or more, one or many in turn. */
export interface WaitingProcess extends Omit<LockParty, 'id'> {
  /** How many of its calls wait. */
  readonly count: number;
  /** When the first of them began, in epoch milliseconds by Redis's clock. */
  readonly since: number;
}

/** What Redis knows of those who wait for a lock. */
export interface LockWaiters {
  /**
   * How many clients listen for the release, each for any number of its threads. It is `null` if
   * PUBSUB is forbidden or a node did not answer. Those who poll, as on a spin lock, are unseen.
   */
  readonly subscribers: number | null;
  /** A fair lock's queue, in order, or the writers that wait for a read-write lock. */
  readonly queued: readonly LockParty[];
  /** Who has waited for a second or more, longest first. */
  readonly processes: readonly WaitingProcess[];
}

/** What is shown of a single flight's result. Its content may be private, and is left out. */
export interface KeptResult {
  /** For how many more milliseconds it is kept. */
  readonly ttl: number;
  /** The size of its JSON. */
  readonly bytes: number;
}

/** A lock at one moment. It is plain JSON. */
export interface LockInfo {
  /** The name, without any key prefix. */
  readonly name: string;
  /**
   * What its data in Redis shows it to be, or `null` if there is none. Plain, spin, fenced and
   * non-reentrant locks are all `lock`, and so is a fair lock while nobody is in its queue, and a
   * single flight. A `semaphore` is an expirable one.
   */
  readonly kind: 'lock' | 'fair' | 'read-write' | 'token' | 'semaphore' | null;
  /** Whether anyone holds it. */
  readonly isLocked: boolean;
  /** The milliseconds left on its lease, or -2 if it is free. */
  readonly ttl: number;
  /** The last fencing token that anyone was given under this name, or `null`. */
  readonly fencingToken: number | null;
  /** A single flight's result, while `keep` gives it to later callers. */
  readonly keptResult?: KeptResult;
  /** Who holds it. */
  readonly owners: readonly LockOwner[];
  /** Who waits for it. */
  readonly waiters: LockWaiters;
}
