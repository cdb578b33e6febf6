import type { Change } from './store.js';

export const INVALIDATIONS = '__redis__:invalidate';

/** Client tracking: who is to be told of the next change to each key. */
export class Tracking {
  private readonly readers = new Map<string, Set<(key: string) => void>>();

  remember(keys: readonly string[], tell: (key: string) => void): void {
    for (const key of keys) this.readers.set(key, (this.readers.get(key) ?? new Set()).add(tell));
  }

  /** A reader is told once, and must then read again. */
  invalidate(changes: readonly Change[]): void {
    for (const [key] of changes) {
      for (const tell of this.readers.get(key) ?? []) tell(key);
      this.readers.delete(key);
    }
  }
}
