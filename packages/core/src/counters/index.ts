export type { CountDownLatch, LatchWaitOptions } from './count-down-latch.js';
export type { Permit, PermitExpirableSemaphore, PermitOptions } from './permit-types.js';
export type { Semaphore, SemaphoreOptions } from './semaphore.js';
