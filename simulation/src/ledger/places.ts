import type { Store } from '../redis/store.js';

/** What a line calls an owner, which for many permits is long. */
export const placeNameOf = (owner: string): string => owner.slice(0, 64);

/** The names of the places in a line. */
export function placesIn(store: Store, line: string): string[] {
  return [...(store.read(line, 'zset') ?? [])].flatMap(([member, score]) =>
    score > 0 ? (member.split(' ')[1] as string) : [],
  );
}
