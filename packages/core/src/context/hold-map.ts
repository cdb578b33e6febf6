import type { ContextHold } from './context-hold.js';

/** What the map needs to know of a hold, or of the record of a call. */
export type HoldMapEntry = Pick<ContextHold, 'lockId' | 'findable' | 'isReliedOn' | 'identity'>;

/** A lock's holds, innermost first. */
export interface Stack<T = ContextHold> {
  readonly hold: T;
  outer: Stack<T> | undefined;
}

/**
 * A persistent map of lockId to holds: a digital search tree on the bits of the lock's hash.
 * Lookups and additions cost the logarithm of what is held. An addition takes over the first node
 * on its path whose holds have ended, so the tree does not grow with history.
 */
export interface HoldMap<T = ContextHold> {
  readonly stack: Stack<T>;
  readonly zero: HoldMap<T> | undefined;
  readonly one: HoldMap<T> | undefined;
}

function hashOf(lockId: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < lockId.length; i++) hash = Math.imul(hash ^ lockId.charCodeAt(i), 0x01000193);
  return hash ^ (hash >>> 15);
}

export function firstFindable<T extends HoldMapEntry>(
  stack: Stack<T> | undefined,
): Stack<T> | undefined {
  let found = stack;
  while (found !== undefined && !found.hold.findable) found = found.outer;
  // Unlink the ended holds, so that the next lookup is faster. They have ended for every context.
  if (stack !== undefined && stack !== found) stack.outer = found;
  return found;
}

export function stackOf<T extends HoldMapEntry>(
  map: HoldMap<T> | undefined,
  lockId: string,
): Stack<T> | undefined {
  // Most flows hold one lock at a time, and need no hash.
  let path = map?.zero === undefined && map?.one === undefined ? 0 : hashOf(lockId);
  for (let node = map; node !== undefined; path >>>= 1) {
    const stack = firstFindable(node.stack);
    if (stack?.hold.lockId === lockId) return stack;
    node = path & 1 ? node.one : node.zero;
  }
  return undefined;
}

export function lookUp<T extends HoldMapEntry>(
  map: HoldMap<T> | undefined,
  lockId: string,
): T | undefined {
  return stackOf(map, lockId)?.hold;
}

export function someHold<T extends HoldMapEntry>(
  map: HoldMap<T> | undefined,
  test: (each: T) => boolean,
): boolean {
  if (map === undefined) return false;
  const hold = firstFindable(map.stack)?.hold;
  return (hold && test(hold)) || someHold(map.zero, test) || someHold(map.one, test);
}

export function withHold<T extends HoldMapEntry>(map: HoldMap<T> | undefined, hold: T): HoldMap<T> {
  let outer = stackOf(map, hold.lockId);
  // Drop the levels of a lease that ran out, or a loop that never unlocks would pile them up.
  while (outer !== undefined && !outer.hold.isReliedOn) {
    const lapsed = outer.hold.identity;
    while (outer?.hold.identity === lapsed) outer = firstFindable(outer.outer);
  }
  if (outer !== undefined) outer.outer = firstFindable(outer.outer);
  return withStack(map, { hold, outer });
}

/** Replaces what the map has for that lock. `path` is what is left of its hash at this depth. */
export function withStack<T extends HoldMapEntry>(
  node: HoldMap<T> | undefined,
  stack: Stack<T>,
  path?: number,
): HoldMap<T> {
  const { lockId } = stack.hold;
  const occupant = firstFindable(node?.stack);
  if (node === undefined || occupant === undefined || occupant.hold.lockId === lockId) {
    return { stack, zero: node?.zero, one: node?.one };
  }
  path ??= hashOf(lockId);
  return path & 1
    ? { stack: occupant, zero: node.zero, one: withStack(node.one, stack, path >>> 1) }
    : { stack: occupant, zero: withStack(node.zero, stack, path >>> 1), one: node.one };
}
