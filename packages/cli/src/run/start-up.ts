import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, exitCodeOf } from '../failure.js';

const PAUSE = 250;

const startedAt = performance.now();

/** What is left of a `--wait`, which counts from the start of the command line. */
export const leftOf = (wait: number): number => Math.max(startedAt + wait - performance.now(), 0);

/** Has a step that comes before the wait itself outlast a Redis that is not up yet, as the wait does. */
export async function outlasting<T>(
  wait: number,
  step: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  for (;;) {
    signal?.throwIfAborted();
    try {
      return await step();
    } catch (error) {
      if (exitCodeOf(error) !== EXIT.unavailable || leftOf(wait) < PAUSE) throw error;
      await sleep(PAUSE);
    }
  }
}
