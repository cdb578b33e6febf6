import type { Lockable, QueueOptions } from '../../api/locks.js';

/** Which key `getTokenLock` locks. */
export interface TokenLockKindOptions {
  /**
   * With `false`, the name is the whole key: it gets neither the client's `keyPrefix` nor that of
   * the Redis client. The default is true.
   */
  prefix?: boolean;
}

/** The options of one call that gives a token. */
export interface TokenLockOptions extends QueueOptions {
  /** The value to store. The default is a random UUID. */
  token?: string;
  /** Ends the wait at once, with the signal's reason. */
  signal?: AbortSignal;
}

/**
 * A lock that is a plain string key, and so excludes other `SET NX PX` clients. `withLock`,
 * `tryWithLock` and groups hold it as they do any lock. `tryLock` and `lock` give a token instead,
 * which works in any process, and is neither renewed nor re-entered. Times are milliseconds.
 */
export interface TokenLock extends Pick<Lockable, 'hold' | 'withLock' | 'tryWithLock'> {
  /** The name, without any key prefix. */
  readonly name: string;
  /** Waits up to `wait` for the lock, and gives its token or `null`. */
  tryLock(wait: number, lease: number, options?: TokenLockOptions): Promise<string | null>;
  /** Waits for the lock without limit, and gives its token. */
  lock(lease: number, options?: TokenLockOptions): Promise<string>;
  /** Makes the lock last at least `lease` from now if `token` holds it, and says whether it does. */
  extend(token: string, lease: number): Promise<boolean>;
  /** Frees the lock if `token` holds it, and says whether it did. */
  unlock(token: string): Promise<boolean>;
}
