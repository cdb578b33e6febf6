export { inspectLock } from './inspect.js';
export { listLocks } from './list.js';
export type { LockInfo } from './types.js';
