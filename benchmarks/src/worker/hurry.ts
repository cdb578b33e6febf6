// After a round, pollers that retry in step get the lock one at a time, a pause apart: most of a
// second for 64 tasks. Not all can be cancelled, so the pause is shortened while nothing is measured.
import { RETRY_MS } from '../adapters/adapter.js';

const realSetTimeout = setTimeout;

export function hurryPollers(): void {
  const hurried = (callback: (...args: unknown[]) => void, delay?: number, ...args: unknown[]) =>
    realSetTimeout(callback, delay === RETRY_MS ? 1 : delay, ...args);
  globalThis.setTimeout = hurried as typeof setTimeout;
}

export function restorePollers(): void {
  globalThis.setTimeout = realSetTimeout;
}
