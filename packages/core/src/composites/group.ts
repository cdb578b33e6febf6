import type { Clock } from '@leasehold/watchdog';
import type { ContextHold } from '../context/context-hold.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../engine/hold/acquirable.js';
import type { Holds } from '../engine/hold/holds.js';
import type { Terms } from '../engine/wait/terms.js';
import type { Outcome } from '../engine/wait/waitable.js';
import type { HashLock } from '../lock/hash-lock.js';
import { invalid } from '../options/checks.js';

/** Several locks that are held as one. */
export abstract class Group implements AcquirableLock {
  readonly name: string;
  readonly lockId: string;
  /** The longest that any member's request may go unanswered. */
  readonly responseTimeout: number;
  readonly isExplicit: boolean;
  readonly clock: Clock;

  constructor(
    readonly holds: Holds,
    kind: 'multi' | 'red',
    members: readonly AcquirableLock[],
    /** Every single lock in it, however nested. */
    readonly locks: readonly HashLock[],
    /** How many members make a hold. */
    readonly needed: number,
  ) {
    this.clock = holds.clock;
    this.name = [...new Set(locks.map((lock) => lock.name))].join(', ');
    this.lockId = kind + JSON.stringify(members.map((member) => member.lockId));
    this.isExplicit = holds.isExplicit || locks.some((lock) => lock.isExplicit);
    this.responseTimeout = locks.reduce(
      (longest, lock) => Math.max(longest, lock.transport.connection.settings.responseTimeout),
      0,
    );
  }

  abstract take(terms: Terms, context: Context | undefined, outcome: Outcome<ContextHold>): void;

  concerns(lockId: string): boolean {
    return this.locks.some((lock) => lock.concerns(lockId));
  }

  isHeldHere(): boolean {
    return this.locks.some((lock) => lock.isHeldHere());
  }
}

export function checkNotEmpty(locks: readonly unknown[]): void {
  if (locks.length === 0) throw invalid('locks must have at least one lock, but is empty.');
}

function serverOf({ transport: { connection } }: HashLock): string {
  return `${connection.address}/${connection.driver.db}`;
}

/** Equal for locks that are one key in one database, as far as addresses can tell. */
export function placeOf(lock: HashLock): string {
  return `${serverOf(lock)} ${lock.keys.main}`;
}

/** By code unit, since a locale's order can differ between processes. */
function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** An order on which all processes agree. A write lock precedes its read lock: there is no upgrade. */
export function compareLocks(a: HashLock, b: HashLock): number {
  return (
    compareText(a.keys.main, b.keys.main) ||
    compareText(serverOf(a), serverOf(b)) ||
    Number(a.shared) - Number(b.shared)
  );
}
