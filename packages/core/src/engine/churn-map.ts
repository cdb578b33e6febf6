const DELETES_PER_COPY = 512;

/**
 * A map for entries that come and go by the million. V8 links each outgrown table of a Map to its
 * successor, so once one has reached the old generation, all later ones and what they held survive
 * every minor collection. Starting a new Map now and then breaks that chain.
 */
export class ChurnMap<K, V> {
  private map = new Map<K, V>();
  private deletes = 0;

  get size(): number {
    return this.map.size;
  }

  get(key: K): V | undefined {
    return this.map.get(key);
  }

  set(key: K, value: V): void {
    this.map.set(key, value);
  }

  delete(key: K): void {
    this.map.delete(key);
    if (++this.deletes < DELETES_PER_COPY + 4 * this.map.size) return;
    this.deletes = 0;
    this.map = new Map(this.map);
  }

  values(): V[] {
    return [...this.map.values()];
  }
}
