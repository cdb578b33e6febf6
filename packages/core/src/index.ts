export { LeaseholdError, type ErrorCode } from './api/errors.js';
export type * from './api/events.js';
export type * from './api/expirable.js';
export type * from './api/locks.js';
export type {
  Credentials,
  DeadlockMode,
  PubSubMode,
  ReentryMode,
  ReplicaOptions,
} from './api/settings.js';
export type * from './api/stats.js';
export { TimeUnit } from './api/time-unit.js';
export type { ClientOptions, CloseOptions } from './client/options.js';
export { createClient, type Client } from './client/client.js';
export type { LeaderElection, LeaderElectionOptions } from './groups/leader-election.js';
export type * from './inspection/types.js';
export { Locked, type LockedDecorator, type LockedOptions } from './client/locked.js';
export type { CountDownLatch, LatchWaitOptions } from './primitives/latch/latch.js';
export type * from './primitives/permits/types.js';
export type { ReadWriteLock } from './primitives/read-write-lock/read-write-lock.js';
export type {
  Semaphore,
  SemaphoreKindOptions,
  SemaphoreOptions,
} from './primitives/semaphore/semaphore.js';
export type * from './primitives/single-flight/types.js';
export type * from './primitives/token-lock/types.js';
