import type { ContextHold } from './context-hold.js';

const REMEMBERED = 10_000;

/**
 * Fixed leases that ended without an unlock. A late `unlock()` by name should hear that the hold was
 * lost, but many programs never unlock at all, so only a client's latest are remembered.
 */
export class LapsedHolds {
  private readonly ring: WeakRef<ContextHold>[] = [];
  private oldest = 0;

  remember(hold: ContextHold): void {
    hold.onOver();
    this.ring[this.oldest]?.deref()?.forget();
    this.ring[this.oldest] = new WeakRef(hold);
    this.oldest = (this.oldest + 1) % REMEMBERED;
  }
}
