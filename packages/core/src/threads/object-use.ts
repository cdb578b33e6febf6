import { List } from '../engine/list.js';
import { HoldingEntry } from './holding-entry.js';
import type { Holding } from './holding.js';

/**
 * Tracks who uses one lock object. While only one thread at a time ever has, an `unlock()` on it can
 * only mean that thread's hold, wherever the call comes from.
 */
export class ObjectUse {
  private uses = 0;
  private user: object | undefined;
  /** Undefined for good once two threads have overlapped. */
  private holdings: List<HoldingEntry> | undefined = new List();

  /** The holding that an `unlock()` from an unknown caller means, if there is no doubt. */
  get soleHolding(): Holding | undefined {
    return this.holdings?.last?.holding;
  }

  /** An acquire call began, to re-enter the hold `identity` or else as a new thread. */
  begin(identity: object | undefined): void {
    if (this.uses++ > 0 && (identity === undefined || identity !== this.user)) {
      this.holdings = undefined;
    }
    if (this.holdings !== undefined) this.user = identity;
  }

  grant(holding: Holding): void {
    // A re-entry can end as a new thread, if the hold ended while it waited for its turn.
    if (this.uses > 1 && holding.identity !== this.user) this.holdings = undefined;
    if (this.holdings === undefined) return;
    this.user = holding.identity;
    this.holdings.push((holding.objectEntry = new HoldingEntry(holding)));
    holding.objectUse = this;
  }

  /** A call failed, or its holding was given up. */
  end(holding?: Holding): void {
    if (--this.uses === 0) this.user = undefined;
    if (holding?.objectEntry === undefined) return;
    this.holdings?.remove(holding.objectEntry);
    holding.objectEntry = undefined;
  }
}
