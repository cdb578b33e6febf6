import { ChurnMap } from './churn-map.js';
import type { Tenure } from './tenure.js';

/** What a client holds. Few programs ever ask by slot, so that index is built at the first question. */
export class HeldSlots {
  count = 0;
  private bySlot: ChurnMap<string, number> | undefined;

  constructor(private readonly tenures: () => readonly Tenure[]) {}

  has(slot: string): boolean {
    if (this.bySlot === undefined) {
      this.bySlot = new ChurnMap();
      for (const { primitive } of this.tenures()) this.index(primitive.slot, 1);
    }
    return this.bySlot.get(slot) !== undefined;
  }

  /** Call it straight after the list of tenures has changed. */
  change(slot: string, by: 1 | -1): void {
    this.count += by;
    this.index(slot, by);
  }

  private index(slot: string, by: number): void {
    if (this.bySlot === undefined) return;
    const holds = (this.bySlot.get(slot) ?? 0) + by;
    if (holds > 0) this.bySlot.set(slot, holds);
    else this.bySlot.delete(slot);
  }
}
