import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { checkOptions, checkTtl, mustBe } from './checks.js';
import { checkRedis, type RedisSource } from './redis-source.js';

/** How a client reaches Redis, and how patient it is. Times are milliseconds. */
export interface ClientOptions {
  /**
   * A URL, ioredis options, or your own ioredis client, which is never closed or reconfigured.
   * The default is 127.0.0.1:6379.
   */
  redis?: string | RedisOptions | Redis | Cluster;
  /** Put before every name, in keys and channels alike. It follows any ioredis `keyPrefix`. */
  keyPrefix?: string;
  /** The lease of a hold that names none, renewed every third of it. The default is 30,000. */
  watchdogTimeout?: number;
  /** How long one request may go unanswered. The default is 3,000. */
  responseTimeout?: number;
}

export interface Settings {
  readonly redis: RedisSource;
  readonly keyPrefix: string;
  readonly watchdogTimeout: number;
  readonly responseTimeout: number;
}

const CLIENT_OPTIONS = ['redis', 'keyPrefix', 'watchdogTimeout', 'responseTimeout'] as const;
const SHORTEST_WATCHDOG_TIMEOUT = 100;
const LONGEST_TIMER = 2 ** 31 - 1;

function checkRange(value: unknown, argument: string, least: number, most = Infinity): number {
  const time = checkTtl(value, argument);
  if (time < least) mustBe(argument, `at least ${least} ms`, value);
  if (time > most) mustBe(argument, `at most ${most} ms`, value);
  return time;
}

export function checkClientOptions(options: unknown): Settings {
  const {
    redis,
    keyPrefix = '',
    watchdogTimeout = 30_000,
    responseTimeout = 3_000,
  } = checkOptions(options, CLIENT_OPTIONS);
  if (typeof keyPrefix !== 'string') mustBe('keyPrefix', 'a string', keyPrefix);
  return {
    redis: checkRedis(redis),
    keyPrefix,
    watchdogTimeout: checkRange(watchdogTimeout, 'watchdogTimeout', SHORTEST_WATCHDOG_TIMEOUT),
    responseTimeout: checkRange(responseTimeout, 'responseTimeout', 1, LONGEST_TIMER),
  };
}
