/** The options of one call on a token lock. */
export interface TokenLockOptions {
  /** The value to store. The default is a random UUID. */
  token?: string;
  /** Ends the wait at once, with the signal's reason. */
  signal?: AbortSignal;
}

/**
 * A lock that belongs to whoever has its token, in any process. It is a plain string key, so it
 * excludes other `SET NX PX` clients. It is neither reentrant nor renewed. Times are milliseconds.
 */
export interface TokenLock {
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
