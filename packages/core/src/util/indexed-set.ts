export interface Indexed {
  /** Its index in the set, or -1. */
  indexInSet: number;
}

/** An unordered set of items that know their own place, which spares hashing them. */
export class IndexedSet<T extends Indexed> {
  private readonly items: (T | undefined)[] = [];
  private size = 0;

  add(item: T): void {
    item.indexInSet = this.size;
    this.items[this.size++] = item;
  }

  /** The item must be in this set. */
  remove(item: T): void {
    const last = this.items[--this.size] as T;
    last.indexInSet = item.indexInSet;
    this.items[item.indexInSet] = last;
    this.items[this.size] = undefined;
    item.indexInSet = -1;
  }

  toArray(): T[] {
    return this.items.slice(0, this.size) as T[];
  }
}
