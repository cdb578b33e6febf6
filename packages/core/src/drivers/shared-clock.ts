import { realWallNow } from '@leasehold/watchdog';
import type { SharedClock } from '../driver.js';

/** The process's uptime has one origin for all threads, and fake timers leave it alone. */
export const sharedClock: SharedClock = {
  monotonic: () => process.uptime() * 1000,
  wall: realWallNow,
};
