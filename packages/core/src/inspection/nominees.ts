import type { Transport } from '../redis/transport/transport.js';
import { topRecords } from '../lease/records/top-record.js';

export type Order = 'waiters' | 'age';

// Beyond this many, the lower half is dropped, so that a large fleet takes no more memory.
const MOST_KEPT = 20_000;

/** Keys with a score each. */
class Scores {
  private scores = new Map<string, number>();

  constructor(private readonly combine: (a: number, b: number) => number) {}

  add(key: string, score: number): void {
    const known = this.scores.get(key);
    this.scores.set(key, known === undefined ? score : this.combine(known, score));
    if (this.scores.size > MOST_KEPT) this.scores = new Map(this.highest(MOST_KEPT / 2));
  }

  highest(count: number): [key: string, score: number][] {
    return [...this.scores].sort((a, b) => b[1] - a[1]).slice(0, count);
  }
}

/** The first keys in this order among those that all clients have nominated, and then in the other. */
export async function readNominees(
  transport: Transport,
  order: Order,
  count: number,
): Promise<string[]> {
  const { keyPrefix } = transport.connection;
  const waiters = new Scores((a, b) => a + b);
  const age = new Scores(Math.max);
  let cursor = '0';
  do {
    const [next, records] = await transport.call(topRecords.readPage(undefined, cursor));
    for (const { prefix, waited, held, postedAt } of records) {
      // A token lock may have no prefix, and is the application's all the same.
      const isWanted = ([key]: readonly [string, number]) =>
        key.startsWith(keyPrefix) || prefix.startsWith(keyPrefix);
      for (const [key, calls] of waited.filter(isWanted)) waiters.add(key, calls);
      for (const [key, heldFor] of held.filter(isWanted)) age.add(key, heldFor - postedAt);
    }
    cursor = next;
  } while (cursor !== '0');
  const rankings = order === 'waiters' ? [waiters, age] : [age, waiters];
  const keys = rankings.flatMap((scores) => scores.highest(count).map(([key]) => key));
  return [...new Set(keys)].slice(0, count);
}
