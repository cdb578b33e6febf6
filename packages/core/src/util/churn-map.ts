const DELETES_PER_COPY = 512;

/**
 * A map for entries that come and go by the million. V8 links each outgrown table of a Map to its
 * successor, so once one has reached the old generation, all later ones and what they held survive
 * every minor collection. Starting a new Map now and then breaks that chain. A Map also gets a new
 * table whenever it empties, so the first entry is kept in plain fields.
 */
export class ChurnMap<K, V> {
  private firstKey: K | undefined = undefined;
  private firstValue: V | undefined = undefined;
  private rest = new Map<K, V>();
  private deletes = 0;

  get size(): number {
    return this.rest.size + (this.firstKey === undefined ? 0 : 1);
  }

  get(key: K): V | undefined {
    if (key === this.firstKey) return this.firstValue;
    return this.rest.size === 0 ? undefined : this.rest.get(key);
  }

  set(key: K, value: V): void {
    if (this.size === 0) this.firstKey = key;
    if (key === this.firstKey) this.firstValue = value;
    else this.rest.set(key, value);
  }

  delete(key: K): void {
    if (key === this.firstKey) {
      this.firstKey = this.firstValue = undefined;
    } else if (this.rest.delete(key) && ++this.deletes >= DELETES_PER_COPY + 4 * this.rest.size) {
      this.deletes = 0;
      this.rest = new Map(this.rest);
    }
  }

  clear(): void {
    this.firstKey = this.firstValue = undefined;
    if (this.rest.size > 0) this.rest = new Map();
  }

  /** A copy, oldest first. */
  values(): V[] {
    const first = this.firstKey === undefined ? [] : [this.firstValue as V];
    return this.rest.size === 0 ? first : [...first, ...this.rest.values()];
  }
}
