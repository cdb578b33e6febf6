import { List, ListItem } from '../util/list.js';
import type { ContextHold } from './context-hold.js';
import type { Context } from './storage.js';
import { latestVisit, type Visit } from './visits.js';

/**
 * Tracks who uses one lock object. While only one thread at a time ever has, an `unlock()` on it
 * from a flow that holds nothing can mean that thread's hold, as when a helper locked for its caller.
 */
export class ObjectUse {
  /** The visit of a flow that awaited an acquire call itself, and so knows what it holds. */
  readonly ownCall: Visit = { object: this };
  /** Whether any flow has unlocked here for a helper. Until then no visit is worth looking up. */
  private hasServed = false;
  private uses = 0;
  private user: object | undefined;
  /** What the flow that asked for the outermost hold had last done on this object. */
  private visitBefore: Visit | undefined;
  /** Undefined for good once two threads have overlapped. */
  private holds: List<ListItem<ContextHold>> | undefined = new List();

  /** The hold that an `unlock()` means from a flow that has none, if there is no doubt. */
  holdFor(context: Context | undefined): ContextHold | undefined {
    const hold = this.holds?.last?.value;
    if (hold === undefined || hold.scoped || hold.thread || context?.thread) {
      return undefined;
    }
    const visit = this.visitOf(context);
    // A flow that has unlocked for a helper may do so again only for a helper that it called since.
    const isItsOwn = visit !== this.ownCall && visit === this.visitBefore;
    return visit === undefined || isItsOwn ? hold : undefined;
  }

  /** The visit of a flow that has just unlocked for a helper. */
  newHelperVisit(): Visit {
    this.hasServed = true;
    return { object: this };
  }

  /** Whether another `unlock()` is due once the latest hold is given up. */
  get isReentered(): boolean {
    return (this.holds?.size ?? 0) > 1;
  }

  /** An acquire call began, to re-enter the hold `identity` or else as a new thread. */
  begin(identity: object | undefined): void {
    if (this.uses++ > 0 && (identity === undefined || identity !== this.user)) {
      this.holds = undefined;
    }
    if (this.holds !== undefined) this.user = identity;
  }

  grant(hold: ContextHold, calledFrom: Context | undefined): void {
    // A re-entry can end as a new thread, if the hold ended while it waited for its turn.
    if (this.uses > 1 && hold.identity !== this.user) this.holds = undefined;
    if (this.holds === undefined) return;
    this.user = hold.identity;
    this.holds.push((hold.objectEntry = new ListItem(hold)));
    hold.objectUse = this;
    if (this.holds.size === 1)
      this.visitBefore = this.hasServed ? this.visitOf(calledFrom) : undefined;
  }

  /** A call failed, or its hold was given up. */
  remove(hold?: ContextHold): void {
    if (--this.uses === 0) this.user = undefined;
    if (hold?.objectEntry === undefined) return;
    this.holds?.remove(hold.objectEntry);
    hold.objectEntry = undefined;
  }

  private visitOf(context: Context | undefined): Visit | undefined {
    return latestVisit(context?.visits, this);
  }
}
