export { type Clock, leaseClock, systemClock, type Timer } from './clock.js';
export { Lease, trustedUntil, type Loss, type Renewal } from './lease.js';
export { realClock } from './real-clock.js';
export { Alarm, Scheduler, type SchedulerOptions } from './scheduler.js';
export { Watchdog, type WatchdogOptions } from './watchdog.js';
