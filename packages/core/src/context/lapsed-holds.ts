import type { ContextHold } from './context-hold.js';

const REMEMBERED = 10_000;

const ring: WeakRef<ContextHold>[] = [];
let oldest = 0;

/**
 * A fixed lease ended without an unlock. A late `unlock()` by name should hear that the hold was
 * lost, but many programs never unlock at all, so only the latest are remembered.
 */
export function rememberLapsed(hold: ContextHold): void {
  hold.onOver();
  ring[oldest]?.deref()?.forget();
  ring[oldest] = new WeakRef(hold);
  oldest = (oldest + 1) % REMEMBERED;
}
