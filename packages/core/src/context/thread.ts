import { List, ListItem } from '../util/list.js';
import type { ContextHold } from './context-hold.js';

/** What was taken inside one `client.thread`, so that any code in it can unlock by name. */
export class Thread {
  private readonly byLock = new Map<string, List<ListItem<ContextHold>>>();

  add(hold: ContextHold): void {
    hold.thread = this;
    let holds = this.byLock.get(hold.lockId);
    if (holds === undefined) this.byLock.set(hold.lockId, (holds = new List()));
    holds.push((hold.threadEntry = new ListItem(hold)));
  }

  remove(hold: ContextHold): void {
    if (hold.threadEntry === undefined) return;
    const holds = this.byLock.get(hold.lockId) as List<ListItem<ContextHold>>;
    holds.remove(hold.threadEntry);
    hold.threadEntry = undefined;
    if (holds.size === 0) this.byLock.delete(hold.lockId);
  }

  some(test: (each: ContextHold) => boolean): boolean {
    return [...this.byLock.values()].some(({ last }) => test(last?.value as ContextHold));
  }

  /** The oldest hold of a lock, but not one that a `withLock` elsewhere is relying on. */
  oldest(lockId: string): ContextHold | undefined {
    let entry = this.byLock.get(lockId)?.first;
    while (entry?.value.scoped) entry = entry.next;
    return entry?.value;
  }
}
