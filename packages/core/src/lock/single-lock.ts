import { findHold } from '../context/context.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import type { HoldEntry } from '../lease/hold-entry.js';
import type { Reenterable } from '../lease/reentry.js';
import type { Outcome } from '../line/resource.js';
import type { Terms } from '../line/terms.js';
import type { Operation } from '../redis/protocol/operation.js';
import { quote } from '../util/quote.js';
import { LockResource } from './lock-resource.js';

/** A lock on one key, which threads take and re-enter, and which groups are made of. */
export abstract class SingleLock extends LockResource implements Reenterable, AcquirableLock {
  abstract readonly reentrant: boolean;

  /** Answers how many levels Redis has for an owner. */
  abstract holdCount(owner: string): Operation<number>;

  async describeHolders(): Promise<string> {
    const holders = await this.holders.holdersOf(this.keys);
    return holders && ` ${quote(this.name)} is held by ${holders}.`;
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    this.holds.take(this, terms, context, outcome);
  }

  takeAfresh(terms: Terms, context: Context | undefined, outcome: Outcome<HoldEntry>): void {
    this.holds.acquire(this, terms, context, outcome);
  }

  /** Whether `context` has a hold on its key, for which others' calls may be waiting. */
  isKeyHeldBy(context: Context | undefined): boolean {
    return findHold(context, this.lockId)?.isReliedOn ?? false;
  }

  isHeldHere(): boolean {
    return this.relatedIds.some((lockId) => this.holds.keeper.held.has(lockId));
  }
}
