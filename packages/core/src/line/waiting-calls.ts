import { LeaseholdError } from '../api/errors.js';
import { type Indexed, IndexedSet } from '../util/indexed-set.js';
import { LazyCounts } from '../util/lazy-counts.js';
import { quote } from '../util/quote.js';
import type { Resource } from './resource.js';
import type { Terms } from './terms.js';

export type WaitedFor = Pick<Resource, 'name' | 'keys' | 'isElection'>;

/** A call that has asked for one name, and has no answer yet. */
export interface WaitingCall extends Indexed {
  readonly resource: WaitedFor;
  readonly terms: Terms;
  /** Whether it has met a holder or another waiter, and not merely asked. `WaitingCalls` sets it. */
  isBlocked: boolean;
  /** Its client is closing. The call must end, unless that client still admits it. */
  onClosing?(): void;
  wakeQueue?(): void;
}

/** Hears of contention. A call that finds its lock free tells it nothing. */
export interface ContentionObserver {
  /** Whether it is following any name, and so wants `onEnded`. */
  readonly isFollowing: boolean;
  onBlocked(call: WaitingCall): void;
  onEnded(call: WaitingCall, wasGranted: boolean): void;
}

/** A client's waiting calls, for whatever counts them. */
export class WaitingCalls {
  observer: ContentionObserver | undefined = undefined;
  private readonly calls = new IndexedSet<WaitingCall>();
  private readonly byKey = new LazyCounts(() =>
    this.waiting().map(({ resource }) => resource.keys.main),
  );

  add(call: WaitingCall): void {
    this.calls.add(call);
    if (call.terms.wait > 0) this.byKey.change(call.resource.keys.main, 1);
  }

  /** The call has found the name taken, or other calls ahead of it, and goes on waiting. */
  onBlocked(call: WaitingCall): void {
    if (call.isBlocked) return;
    call.isBlocked = true;
    this.observer?.onBlocked(call);
  }

  remove(call: WaitingCall, wasGranted = false): void {
    this.calls.remove(call);
    if (call.terms.wait > 0) this.byKey.change(call.resource.keys.main, -1);
    if (this.observer?.isFollowing) this.observer.onEnded(call, wasGranted);
  }

  toArray(): WaitingCall[] {
    return this.calls.toArray();
  }

  /** All but the single attempts, which wait for nobody. */
  waiting(): WaitingCall[] {
    return this.toArray().filter(({ terms }) => terms.wait > 0);
  }

  /** The error for a call that would be one more than its `maxWaiters` allows. */
  refusalOf({ name, keys }: WaitedFor, { wait, maxWaiters }: Terms): LeaseholdError | undefined {
    if (maxWaiters === Infinity || wait === 0) return undefined;
    const count = this.byKey.of(keys.main);
    if (count < maxWaiters) return undefined;
    const message =
      `This client already has ${count} waiting for ${quote(name)}, and maxWaiters is ` +
      `${maxWaiters}. Try later, or raise it.`;
    return new LeaseholdError('TOO_MANY_WAITERS', message, name);
  }
}
