import type { Linked } from '../engine/list.js';
import type { Holding } from './holding.js';

/** A holding's place in a list. Taking from the front of an array or a Set costs linear time. */
export class HoldingEntry implements Linked<HoldingEntry> {
  previous: HoldingEntry | undefined = undefined;
  next: HoldingEntry | undefined = undefined;

  constructor(readonly holding: Holding) {}
}
