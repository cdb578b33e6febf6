export function addTo<K, T>(groups: Map<K, T[]>, key: K, item: T): void {
  if (groups.get(key)?.push(item) === undefined) groups.set(key, [item]);
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<K, T>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) addTo(groups, keyOf(item), item);
  return groups;
}

/** Removes up to `most` items from the front of a set. */
export function takeFrom<T>(items: Set<T>, most: number): T[] {
  const taken = [];
  for (const item of items) if (taken.push(item) === most) break;
  for (const item of taken) items.delete(item);
  return taken;
}
