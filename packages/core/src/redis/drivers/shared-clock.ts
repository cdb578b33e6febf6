import { realClock, realWallNow } from '@leasehold/watchdog';
import type { SharedClock } from '../driver.js';

/**
 * The `StallWatcher`'s clock. Unlike `system`, it does not pull `context/` into the worker's
 * bundle.
 */
export const workerClock = realClock;

/** The process's uptime has one origin for all threads, and fake timers leave it alone. */
export const sharedClock: SharedClock = {
  monotonic: () => process.uptime() * 1000,
  wall: realWallNow,
};
