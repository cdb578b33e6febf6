import { Failure } from './failure.js';

/** One task's time inside a lock, on the machine's clock. */
export interface Stay {
  readonly from: number;
  readonly to: number;
  readonly onlyReads: boolean;
}

/** Throws if more than `limit` writers were ever inside together, or a writer with a reader. */
export function checkExclusion(stays: readonly Stay[], limit: number): void {
  let inside: Stay[] = [];
  for (const stay of stays.toSorted((a, b) => a.from - b.from)) {
    inside = [...inside.filter(({ to }) => to > stay.from), stay];
    const writers = inside.filter(({ onlyReads }) => !onlyReads).length;
    if (writers > limit) throw new Failure('broken', `${writers} holders were inside at once`);
    if (writers > 0 && writers < inside.length) {
      throw new Failure('broken', 'a reader and a writer were inside at once');
    }
  }
}
