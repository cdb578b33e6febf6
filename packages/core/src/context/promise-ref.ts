export type AnyPromise = Promise<unknown>;

// More than the callers that a busy process has waiting at once.
const MOST_RECENT = 1_024;

const recent = new Array<PromiseRef | undefined>(MOST_RECENT).fill(undefined);
let next = 0;

/**
 * A reference from one promise to a later one, which turns weak as it ages. A strong one would let
 * the first promise of a queue keep all the rest alive. A WeakRef from the start would be slow, and
 * most references are cleared while they are young.
 */
export class PromiseRef {
  private weak: WeakRef<AnyPromise> | undefined = undefined;

  constructor(private strong: AnyPromise | undefined) {
    recent[next]?.weaken();
    recent[next] = this;
    next = (next + 1) % MOST_RECENT;
  }

  static weakenAll(): void {
    for (const ref of recent) ref?.weaken();
  }

  deref(): AnyPromise | undefined {
    return this.strong ?? this.weak?.deref();
  }

  clear(): void {
    this.strong = this.weak = undefined;
  }

  private weaken(): void {
    if (this.strong !== undefined) this.weak = new WeakRef(this.strong);
    this.strong = undefined;
  }
}
