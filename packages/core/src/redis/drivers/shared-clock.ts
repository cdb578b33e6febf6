import { realClock, realWallNow } from '@leasehold/watchdog';
import type { SharedClock } from '../driver.js';

/** For the worker's watcher. Unlike `system`, it brings no async context into that small program. */
export const workerClock = realClock;

/** The process's uptime has one origin for all threads, and fake timers leave it alone. */
export const sharedClock: SharedClock = {
  monotonic: () => process.uptime() * 1000,
  wall: realWallNow,
};
