import type { Clock } from '@leasehold/watchdog';
import type { ContextHold } from '../context/context-hold.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import type { Holds } from '../lease/holds.js';
import type { Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import type { SingleLock } from '../lock/single-lock.js';
import { invalid } from '../api/options/checks.js';

const MOST_LOOKED_UP = 64;
const MOST_DESCRIBED = 3;

/** Several locks that are held as one. */
export abstract class Group implements AcquirableLock {
  readonly name: string;
  readonly lockId: string;
  /** The longest that any member's request may go unanswered. */
  readonly responseTimeout: number;
  readonly isExplicit: boolean;
  readonly clock: Clock;
  private related: readonly string[] | undefined;

  constructor(
    readonly holds: Holds,
    kind: 'multi' | 'red',
    private readonly parts: readonly AcquirableLock[],
    /** Every single lock in it, however nested. */
    readonly locks: readonly SingleLock[],
    /** How many members make a hold. */
    readonly needed: number,
  ) {
    this.clock = holds.clock;
    this.name = [...new Set(locks.map((lock) => lock.name))].join(', ');
    this.lockId = kind + JSON.stringify(parts.map((member) => member.lockId));
    this.isExplicit = holds.isExplicit || locks.some((lock) => lock.isExplicit);
    this.responseTimeout = locks.reduce(
      (longest, lock) => Math.max(longest, lock.responseTimeout),
      0,
    );
  }

  abstract take(terms: Terms, context: Context | undefined, outcome: Outcome<ContextHold>): void;

  get relatedIds(): readonly string[] {
    return (this.related ??= [
      ...new Set([this.lockId, ...this.parts.flatMap((member) => member.relatedIds)]),
    ]);
  }

  async describeHolders(): Promise<string> {
    const descriptions = await Promise.all(
      this.locks.slice(0, MOST_LOOKED_UP).map((each) => each.describeHolders()),
    );
    return [...new Set(descriptions)].filter(Boolean).slice(0, MOST_DESCRIBED).join('');
  }

  isHeldHere(): boolean {
    return this.locks.some((lock) => lock.isHeldHere());
  }
}

export function checkNotEmpty(locks: readonly unknown[]): void {
  if (locks.length === 0) throw invalid('locks must have at least one lock, but is empty.');
}

/** Equal for locks that are one key in one database, as far as addresses can tell. */
export function serverAndKeyOf(lock: SingleLock): string {
  return `${lock.server} ${lock.keys.main}`;
}

export const isTokenLock = (lock: SingleLock): boolean => lock.side === 'token';

/** Compares by code unit, since a locale's order can differ between processes. */
function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/**
 * An order on which all processes agree. A write lock comes before its read lock, since a reader
 * cannot upgrade.
 *
 * Token locks come last. During a move from another library, callers then queue for the new lock,
 * in the order that they will keep afterwards, and only its holder polls for the old key.
 */
export function compareLocks(a: SingleLock, b: SingleLock): number {
  return (
    Number(isTokenLock(a)) - Number(isTokenLock(b)) ||
    compareText(a.keys.main, b.keys.main) ||
    compareText(a.server, b.server) ||
    Number(a.shared) - Number(b.shared)
  );
}
