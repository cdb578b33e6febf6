export interface Rostered {
  /** Its place in the roster, or -1. */
  rosterIndex: number;
}

/** An unordered set of items that know their own place, which spares hashing them. */
export class Roster<T extends Rostered> {
  private readonly items: (T | undefined)[] = [];
  private size = 0;

  add(item: T): void {
    item.rosterIndex = this.size;
    this.items[this.size++] = item;
  }

  /** The item must be in this roster. */
  remove(item: T): void {
    const last = this.items[--this.size] as T;
    last.rosterIndex = item.rosterIndex;
    this.items[item.rosterIndex] = last;
    this.items[this.size] = undefined;
    item.rosterIndex = -1;
  }

  toArray(): T[] {
    return this.items.slice(0, this.size) as T[];
  }
}
