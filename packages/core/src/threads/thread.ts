import type { Holding } from './holding.js';

/** What was taken inside one `client.thread`, so that any code in it can unlock by name. */
export class Thread {
  private readonly bySlot = new Map<string, Set<Holding>>();

  add(holding: Holding): void {
    holding.thread = this;
    const holdings = this.bySlot.get(holding.slot);
    if (holdings === undefined) this.bySlot.set(holding.slot, new Set([holding]));
    else holdings.add(holding);
  }

  remove(holding: Holding): void {
    const holdings = this.bySlot.get(holding.slot);
    if (holdings?.delete(holding) && holdings.size === 0) this.bySlot.delete(holding.slot);
  }

  /** The oldest holding of a slot, but not one that a `withLock` elsewhere is relying on. */
  oldest(slot: string): Holding | undefined {
    for (const holding of this.bySlot.get(slot) ?? []) if (!holding.scoped) return holding;
    return undefined;
  }
}
