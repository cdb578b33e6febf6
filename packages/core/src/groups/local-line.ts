/** A call that waits for those of this process that came before it. */
export interface InLine {
  /** May be called more than once. */
  onTurn(): void;
}

const lines = new Map<string, Set<InLine>>();

/**
 * Lets one call per RedLock ask at a time. Otherwise each member would pass from one local waiter
 * to the next on its own, and once they were out of step none would gather a majority.
 */
export function joinLine(slot: string, call: InLine): void {
  const line = lines.get(slot) ?? new Set();
  lines.set(slot, line.add(call));
  if (line.size === 1) call.onTurn();
}

export function leaveLine(slot: string, call: InLine): void {
  const line = lines.get(slot);
  if (!line?.delete(call)) return;
  if (line.size === 0) lines.delete(slot);
  // Not at once: a long line of calls that all fail would overflow the stack.
  else queueMicrotask(() => line.values().next().value?.onTurn());
}

/** Has everyone ask now, so that a fault reaches them together rather than one after another. */
export function dismissLine(slot: string): void {
  const line = lines.get(slot);
  lines.delete(slot);
  for (const call of line ?? []) call.onTurn();
}
