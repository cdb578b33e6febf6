/** Items in order, each with a size, of which the first that fits a limit is found in logarithmic time. */
export class FirstFit<T> {
  private readonly items: (T | undefined)[] = [];
  private readonly indexes = new Map<T, number>();
  private readonly leaves: number;
  /** A binary tree, each node of which has the least size below it. */
  private readonly least: Float64Array;

  /** An item that is deleted still counts towards the `capacity`. */
  constructor(capacity: number) {
    this.leaves = 2 ** Math.ceil(Math.log2(capacity));
    this.least = new Float64Array(2 * this.leaves).fill(Infinity);
  }

  get isFull(): boolean {
    return this.items.length === this.leaves;
  }

  get leastSize(): number {
    return this.least[1] as number;
  }

  push(item: T, size: number): void {
    this.indexes.set(item, this.items.push(item) - 1);
    this.resize(item, size);
  }

  /** Changes an item's size. With `Infinity`, it keeps its place but never fits. */
  resize(item: T, size: number): void {
    const { least } = this;
    let node = this.leaves + (this.indexes.get(item) as number);
    least[node] = size;
    while ((node >>= 1) > 0) {
      least[node] = Math.min(least[2 * node] as number, least[2 * node + 1] as number);
    }
  }

  delete(item: T): void {
    this.resize(item, Infinity);
    this.items[this.indexes.get(item) as number] = undefined;
    this.indexes.delete(item);
  }

  first(limit: number): T | undefined {
    const fits = (node: number): boolean => (this.least[node] as number) <= limit;
    let node = 1;
    if (!fits(node)) return undefined;
    while (node < this.leaves) node = fits(2 * node) ? 2 * node : 2 * node + 1;
    return this.items[node - this.leaves];
  }
}
