import type { Expirable } from '../../api/expirable.js';
import type { Hold, QueueOptions, TaskOptions, TryResult } from '../../api/locks.js';
import type { TimeUnit } from '../../api/time-unit.js';

/** What sort of semaphore `getPermitExpirableSemaphore` gives. */
export interface PermitSemaphoreOptions {
  /**
   * Declares the size, a whole number from 1, in place of `trySetPermits`. A call through this object
   * is granted only if no more than this many permits are then held.
   */
  permits?: number;
  /** Serves calls strictly in order of arrival, so that small requests cannot starve a large one. */
  fair?: boolean;
}

/** The options of one call for expirable permits. Times are milliseconds. */
export interface PermitOptions extends TaskOptions, QueueOptions {
  /** How many permits to take, all or none: 1 to 10,000. With it, a call gives an array of ids. */
  permits?: number;
  /** How long to wait; 0 or less is one attempt. Absent, the `try` calls try once and the rest wait on. */
  wait?: number;
  /** A fixed lease. Absent, 0 or less, the watchdog renews the permits until they are released. */
  lease?: number;
  /** Ends the wait at once, with the signal's reason. It has no effect on permits once granted. */
  signal?: AbortSignal;
}

/** The permits of one `withPermit` call, as one hold: it is lost when any of them is. */
export interface Permit extends Hold {
  /** The permit's id, or the first if there are several. */
  readonly id: string;
  /** The id of each permit. */
  readonly ids: readonly string[];
  /** The ids, joined. Redis knows a permit by its id alone. */
  readonly owner: string;
}

/**
 * A semaphore whose permits have ids and leases, so that a crash gives them back. A permit belongs
 * to whoever has its id, in any process; it is never re-entered.
 */
export interface PermitExpirableSemaphore extends Expirable {
  /**
   * Sets the number of permits unless the semaphore exists, and says whether it did. With `ttl`, the
   * semaphore is removed after that long, and the permits that are still out are lost.
   */
  trySetPermits(permits: number, ttl?: number, unit?: TimeUnit): Promise<boolean>;
  /** Sets the number of permits, held ones included. No holder loses one. */
  setPermits(permits: number): Promise<void>;
  /** Adds permits, or takes them away if `permits` is negative. No holder loses one. */
  addPermits(permits: number): Promise<void>;
  /** How many permits are free. It is negative while more are held than there should be. */
  availablePermits(): Promise<number>;
  /** How many permits are held. */
  acquiredPermits(): Promise<number>;
  /** The size: how many permits there are, free or held. */
  getPermits(): Promise<number>;

  /** Waits without limit for a permit, and gives its id. */
  acquire(lease?: number, unit?: TimeUnit): Promise<string>;
  /** Waits for several permits, and rejects with `LOCK_TIMEOUT` if `options.wait` passes first. */
  acquire(options: PermitOptions & { permits: number }): Promise<string[]>;
  /** Waits for a permit, and rejects with `LOCK_TIMEOUT` if `options.wait` passes first. */
  acquire(options: PermitOptions & { permits?: undefined }): Promise<string>;

  /** Waits up to `wait` for a permit, and gives its id or `null`. */
  tryAcquire(wait?: number, lease?: number, unit?: TimeUnit): Promise<string | null>;
  /** Waits up to `wait` for a permit under the watchdog. */
  tryAcquire(wait: number, unit: TimeUnit): Promise<string | null>;
  /** Tries for several permits, and gives their ids or `null`. */
  tryAcquire(options: PermitOptions & { permits: number }): Promise<string[] | null>;
  /** Tries once, or for as long as `options.wait`. */
  tryAcquire(options: PermitOptions & { permits?: undefined }): Promise<string | null>;

  /**
   * Runs `fn` with a permit, always releases, and returns `fn`'s result. Rejects with `fn`'s error,
   * or else with `LOCK_LOST` if the permit ended early.
   */
  withPermit<T>(fn: (permit: Permit) => T, options?: PermitOptions): Promise<Awaited<T>>;

  /**
   * Like `withPermit`, but if none is free it skips `fn` and gives `{ ran: false }`. It tries once,
   * or for as long as `options.wait`.
   */
  tryWithPermit<T>(
    fn: (permit: Permit) => T,
    options?: PermitOptions,
  ): Promise<TryResult<Awaited<T>>>;

  /** Gives permits back. If any is not held, it frees none and rejects with `LOCK_NOT_HELD`. */
  release(permitIds: string | readonly string[]): Promise<void>;
  /** Gives a permit back, and says whether it was held. */
  tryRelease(permitId: string): Promise<boolean>;
  /** Gives back those of the permits that are held, and says how many that was. */
  tryRelease(permitIds: readonly string[]): Promise<number>;

  /**
   * Makes a permit end `lease` from now, sooner or later than it would have, and says whether it
   * was held. If this client was renewing the permit, it stops.
   */
  updateLeaseTime(permitId: string, lease: number, unit?: TimeUnit): Promise<boolean>;
  /** The milliseconds left on a permit, or -1 if Java gave it no lease. Else `LOCK_NOT_HELD`. */
  getLeaseTime(permitId: string): Promise<number>;
}
