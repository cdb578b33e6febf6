import { ChurnMap } from './churn-map.js';

/** How many items there are of each key. It costs nothing until the first question. */
export class LazyCounts {
  private counts: ChurnMap<string, number> | undefined;

  /** `keysNow` gives the key of every item that there is. */
  constructor(private readonly keysNow: () => Iterable<string>) {}

  of(key: string): number {
    if (this.counts === undefined) {
      this.counts = new ChurnMap();
      for (const each of this.keysNow()) this.change(each, 1);
    }
    return this.counts.get(key) ?? 0;
  }

  /** Call this straight after an item has come or gone. */
  change(key: string, by: 1 | -1): void {
    if (this.counts === undefined) return;
    const count = (this.counts.get(key) ?? 0) + by;
    if (count > 0) this.counts.set(key, count);
    else this.counts.delete(key);
  }
}
