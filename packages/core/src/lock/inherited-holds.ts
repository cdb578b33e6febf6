// The holds that a call has started under. It may re-enter those whose holders await it.
import { type AwaitChain, isNamed, nameOf } from '../context/await-chain.js';
import { findCall } from '../context/context.js';
import { firstFindable, type Stack, stackOf } from '../context/hold-map.js';
import type { Context } from '../context/storage.js';

/** For each of these locks that the caller is under a hold of, its levels. */
export function inheritedStacks(caller: Context, lockIds: readonly string[]): Stack[] | undefined {
  let stacks: Stack[] | undefined;
  for (const lockId of lockIds) {
    const hold = findCall(caller, lockId)?.granted;
    const stack =
      stackOf(caller.holds, lockId) ?? (hold?.findable ? { hold, outer: undefined } : undefined);
    if (stack?.hold.isReliedOn) (stacks ??= []).push(stack);
  }
  return stacks;
}

/** Call this before the chain is read. Those further out than a named one were named with it. */
export function nameHolders(stack: Stack | undefined): void {
  for (let level = stack; level !== undefined; level = level.outer) {
    const { holder } = level.hold;
    if (holder === undefined) continue;
    if (isNamed(holder) && level !== stack) return;
    nameOf(holder);
  }
}

/** The innermost level whose holder is in the chain, with the levels around it. */
export function findAwaiting(stack: Stack | undefined, chain: AwaitChain): Stack | undefined {
  for (let level = firstFindable(stack); level !== undefined; level = firstFindable(level.outer)) {
    const { holder } = level.hold;
    if (holder !== undefined && chain.has(nameOf(holder))) return level;
  }
  return undefined;
}
