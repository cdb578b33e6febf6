/** The kind of pub/sub that wakes waiters. The two kinds do not reach each other. */
export type PubSubMode = 'auto' | 'classic' | 'sharded';

/** Whether a call re-enters the hold that it runs under, or only one that it is given. */
export type ReentryMode = 'implicit' | 'explicit';

/** What a client does when one of its waits is part of a deadlock. */
export type DeadlockMode = 'report' | 'reject';

/** How many replicas must have a write before it counts. */
export interface ReplicaOptions {
  /** How many replicas of the key's primary, at least 1. */
  count: number;
  /** How many milliseconds to wait for them each time. It must be less than `responseTimeout`. */
  timeout: number;
}

/** What a connection logs in with. */
export interface Credentials {
  /** The default is the user that the `redis` option names, if any. */
  username?: string;
  /** The password or token. */
  password: string;
  /** When it stops working, as a date or in epoch milliseconds. */
  expiresAt?: number | Date;
}

/** How patient a client is, and how it behaves. Times are milliseconds. */
export interface ClientSettings {
  /** For passwords that expire. It is asked for each new connection, and before `expiresAt`. */
  credentials?: () => Credentials | Promise<Credentials>;
  /** Put before every name, in keys and channels alike. It follows any ioredis `keyPrefix`. */
  keyPrefix?: string;
  /** The lease of a hold that names none, renewed every third of it. The default is 30,000. */
  watchdogTimeout?: number;
  /** How long one request may go unanswered. The default is 3,000. */
  responseTimeout?: number;
  /**
   * For how long a hold under the watchdog is kept while the event loop is blocked. The default is
   * no limit. With 0, no worker thread is started, and such a hold runs out.
   */
  maxStall?: number;
  /**
   * The default, 'auto', is sharded on a cluster of Redis 7 or later and classic elsewhere, as in
   * Redisson 3.22 and later. Every client of a name must use the same kind.
   */
  pubsub?: PubSubMode;
  /**
   * With the default, 'auto', a grant counts once a replica has it, wherever the primary has one
   * online. `false` never waits. A count is required of every grant and renewal.
   */
  replicas?: 'auto' | false | ReplicaOptions;
  /**
   * With 'explicit', a call re-enters only through its `hold` option, so no queue or emitter can
   * pass one caller's hold to another. The default is 'implicit'.
   */
  reentry?: ReentryMode;
  /**
   * The default, 'report', only raises the `deadlock` event. With 'reject', one wait of the cycle
   * also fails with `DEADLOCK`.
   */
  onDeadlock?: DeadlockMode;
}
