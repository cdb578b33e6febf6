import type { TimeUnit } from './time-unit.js';

/** What can be done to a semaphore or a latch as a whole. */
export interface Expirable {
  /** The name, without any key prefix. */
  readonly name: string;
  /** The same as `name`. */
  getName(): string;
  /** Whether Redis has it. */
  isExists(): Promise<boolean>;
  /** Removes it, and says whether there was one. */
  delete(): Promise<boolean>;
  /** Has it removed `ttl` from now, and says whether there is one. */
  expire(ttl: number, unit?: TimeUnit): Promise<boolean>;
  /** Makes it last for ever, and says whether it had a time to live. */
  clearExpire(): Promise<boolean>;
  /** The milliseconds until it is removed, -1 if that is never, or -2 if there is none. */
  remainTimeToLive(): Promise<number>;
}
