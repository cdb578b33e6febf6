export { type Clock, leaseClock, systemClock, type Timer } from './clock.js';
export { type Cover, Lease, trustedUntil, type Loss, type Renewal } from './lease.js';
export { realClock, realWallNow } from './real-clock.js';
export { Alarm, Scheduler, type SchedulerOptions } from './scheduler.js';
export { Watchdog, type WatchdogOptions } from './watchdog.js';
