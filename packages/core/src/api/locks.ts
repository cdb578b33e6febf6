/// <reference lib="esnext.disposable" preserve="true" />
import type { TimeUnit } from './time-unit.js';

/** What a call says of the work that it will do. Times are milliseconds. */
export interface TaskOptions {
  /**
   * For how long a blocked event loop may keep the hold, which a worker thread renews meanwhile.
   * Absent, it is the client's, which has no limit by default. 0 turns that off. Not with `lease`.
   */
  maxStall?: number;
  /** Ends the hold after this long: its signal aborts, and then it is freed. For work that may hang. */
  maxHold?: number;
  /** Up to 1 KiB of text, such as a request id, for whoever inspects the lock or times out on it. */
  note?: string;
}

/** What a call says of the queue that it is willing to join. */
export interface QueueOptions {
  /**
   * Fails the call at once, with `TOO_MANY_WAITERS`, if this many of the client's calls are waiting
   * for the name already. It is 1 or more. A re-entry or a single attempt is never refused.
   */
  maxWaiters?: number;
}

/** Whether a function that runs only if it can have its lock has run, and what it returned. */
export type TryResult<T> =
  | {
      /** The lock was granted. */
      readonly ran: true;
      /** What the function returned. */
      readonly value: T;
    }
  | {
      /** The lock stayed taken, and the function was not called. */
      readonly ran: false;
      /** There is none. */
      readonly value?: undefined;
    };

/** The options of one lock call. Times are milliseconds. */
export interface LockOptions extends TaskOptions, QueueOptions {
  /** How long to wait; 0 or less is one attempt. Absent, the `try` calls try once and the rest wait on. */
  wait?: number;
  /** A fixed lease. Absent, 0 or less, the watchdog renews the hold until it is released. */
  lease?: number;
  /** Ends the wait at once, with the signal's reason. It has no effect on a hold once granted. */
  signal?: AbortSignal;
  /** Keeps the lock taken in Redis for at least this long, without delaying the release. */
  minHold?: number;
  /**
   * A hold of this lock to re-enter, from anywhere. Calls that pass the same one take turns, so
   * nested code passes the innermost.
   */
  hold?: Hold;
  /**
   * Claims the lock with what {@link Hold.handOff} gave, in place of waiting for it. A second or
   * late claim rejects with `LOCK_LOST`. If the key is there, its value must be a ticket.
   */
  ticket?: string;
}

/** The options of one wait for a lock to be free. */
export interface UnlockWaitOptions {
  /** How many milliseconds to wait; 0 or less is one look. Absent, there is no limit. */
  wait?: number;
  /** Ends the wait at once, with the signal's reason. */
  signal?: AbortSignal;
}

/** One level of a granted lock. It works from anywhere, whichever thread took it. */
export interface Hold extends AsyncDisposable {
  /** The lock's name. */
  readonly name: string;
  /** The owner written to Redis: `<client id>:<thread id>`. */
  readonly owner: string;
  /** The fencing token, if the lock is fenced. */
  readonly token: number | undefined;
  /** Aborts, with a `LOCK_LOST` error, if the hold ends before it is released. */
  readonly signal: AbortSignal;
  /** Whether the hold is unreleased and can be trusted, by the clock at this moment. */
  readonly isValid: boolean;
  /** Makes the hold last at least `ms` from now, or that many of `unit`. */
  extend(ms: number, unit?: TimeUnit): Promise<void>;
  /**
   * Ends this hold without freeing the lock, which stays taken for `ms`. Resolves with a ticket that
   * any process can claim it with, once. It is for the only level of a single lock.
   */
  handOff(ms: number, unit?: TimeUnit): Promise<string>;
  /** Gives up this level, or rejects with `LOCK_LOST`. A second call does nothing. */
  release(): Promise<void>;
}

/** A hold on a fenced lock. */
export interface FencedHold extends Hold {
  /** Rises with each new holder, and stays the same on re-entry. It needs a 64-bit column. */
  readonly token: number;
}

/** The ways to take and give up a lock, or a group of them. Safe to share among callers. */
export interface Lockable<H extends Hold = Hold> {
  /** The name, without any key prefix. */
  readonly name: string;
  /** The calling thread's hold, if it has one. */
  readonly hold: H | undefined;
  /** The same as `name`. */
  getName(): string;
  /** Whether Redis has the lock as held by the calling thread: for a group, all that it needs. */
  isHeldByCurrentThread(): Promise<boolean>;

  /** Waits up to `wait` for the lock, and says whether it was granted. Await it directly. */
  tryLock(wait?: number, lease?: number, unit?: TimeUnit): Promise<boolean>;
  /** Waits up to `wait` for a hold under the watchdog. */
  tryLock(wait: number, unit: TimeUnit): Promise<boolean>;
  /** Tries once, or for as long as `options.wait`. */
  tryLock(options: LockOptions): Promise<boolean>;

  /** Waits for the lock without limit. Await it directly. */
  lock(lease?: number, unit?: TimeUnit): Promise<H>;
  /** Waits for the lock, and rejects with `LOCK_TIMEOUT` if `options.wait` passes first. */
  lock(options: LockOptions): Promise<H>;

  /**
   * Runs `fn` under the lock, always releases, and returns `fn`'s result. Rejects with `fn`'s error,
   * or else with `LOCK_LOST` if the hold ended early.
   */
  withLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<Awaited<T>>;

  /**
   * Like `withLock`, but if the lock is taken it skips `fn` and gives `{ ran: false }`. It tries
   * once, or for as long as `options.wait`.
   */
  tryWithLock<T>(fn: (hold: H) => T, options?: LockOptions): Promise<TryResult<Awaited<T>>>;

  /** Gives up one level of the calling thread's hold. */
  unlock(): Promise<void>;
}

/** A named lock in Redis. */
export interface Lock<H extends Hold = Hold> extends Lockable<H> {
  /** Frees the lock whoever holds it, and says whether anyone did. */
  forceUnlock(): Promise<boolean>;
  /** Frees the hold of one owner, as `inspect` shows it, and says whether that still had one. */
  forceUnlockIfHeldBy(owner: string): Promise<boolean>;
  /** Whether anyone holds the lock. */
  isLocked(): Promise<boolean>;
  /**
   * Gives `true` once the lock is seen free, or `false` if `options.wait` passes first. It takes
   * nothing, so another may have the lock by the time that the caller goes on.
   */
  waitForUnlock(options?: UnlockWaitOptions): Promise<boolean>;
  /** Whether Redis has the lock as held by a `hold.owner`, or by that thread id of this client. */
  isHeldByThread(thread: string | number): Promise<boolean>;
  /** How many levels of the lock Redis has for the calling thread. */
  getHoldCount(): Promise<number>;
  /** The milliseconds left on the lock's lease, or -2 if it is free. */
  remainTimeToLive(): Promise<number>;
}

/** A lock that numbers its holders, so that a store can refuse one that is out of date. */
export interface FencedLock extends Lock<FencedHold> {
  /** Like `lock`, but gives the token. */
  lockAndGetToken(lease?: number, unit?: TimeUnit): Promise<number>;
  /** Like `lock`, but gives the token. */
  lockAndGetToken(options: LockOptions): Promise<number>;
  /** Like `tryLock`, but gives the token or `null`. */
  tryLockAndGetToken(wait?: number, lease?: number, unit?: TimeUnit): Promise<number | null>;
  /** Like `tryLock`, but gives the token or `null`. */
  tryLockAndGetToken(wait: number, unit: TimeUnit): Promise<number | null>;
  /** Like `tryLock`, but gives the token or `null`. */
  tryLockAndGetToken(options: LockOptions): Promise<number | null>;
  /** The last token that anyone was given, or `null`. To fence a write, use your hold's token. */
  getToken(): Promise<number | null>;
}

/** What sort of lock `getLock` gives. The options combine. */
export interface LockKindOptions {
  /** Grant the lock in order of arrival, across processes. The default is false. */
  fair?: boolean;
  /** Give each new holder a higher token. The default is false. */
  fenced?: boolean;
  /** Let the holder lock again, rather than throw `LOCK_ALREADY_HELD`. The default is true. */
  reentrant?: boolean;
  /** With `fenced`: how many milliseconds the last token is kept. By default it is kept for ever. */
  tokenTtl?: number;
}
