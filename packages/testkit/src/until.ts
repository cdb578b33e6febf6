import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `condition` gives something truthy, and returns that. */
export async function until<T>(
  condition: () => T | Promise<T>,
  timeout = 15_000,
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeout;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadline) throw new Error(`Never came true: ${String(condition)}`);
    await sleep(5);
  }
}
