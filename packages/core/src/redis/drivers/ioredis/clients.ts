import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { tlsFor } from '../location/location.js';
import { parseNode } from '../nodes.js';
import { useAuthAsReadyCheck } from './private-fields.js';

const LONGEST_RECONNECT_PAUSE = 500;

/** Options that only ioredis 6 has, and 5 ignores. */
type AnyVersion = RedisOptions & {
  protocol?: number;
  replyMapping?: string;
  maintNotifications?: string;
};

/** Sends nothing on connecting but the password. twemproxy hangs up on the rest. */
export const PLAIN_HANDSHAKE = {
  connectionName: undefined,
  enableReadyCheck: false,
  disableClientInfo: true,
  protocol: 2,
  replyMapping: 'legacy',
} satisfies AnyVersion as RedisOptions;

/** For a connection that is one socket from start to end, and so never resends. */
export const NO_RECONNECT = {
  keyPrefix: '',
  lazyConnect: true,
  enableOfflineQueue: true,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  autoResubscribe: false,
  stringNumbers: false,
  readOnly: false,
  reconnectOnError: null,
  retryStrategy: () => null,
  sentinelRetryStrategy: () => null,
  // ioredis leaks the failover detector's sockets if a connection is ended while it connects. Links
  // are replaced when the shared connection moves, so they need no detector.
  failoverDetector: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  // On a maintenance notice ioredis 6 would switch sockets, and separate a WAIT from its write.
  maintNotifications: 'disabled',
} satisfies AnyVersion as RedisOptions;

export const reconnectPause = (attempt: number): number =>
  Math.min(attempt * 20, LONGEST_RECONNECT_PAUSE);

/** For a connection that reconnects for as long as its client is open. */
export function reconnectingOptions(connectionName: string, responseTimeout: number): RedisOptions {
  return {
    connectionName,
    connectTimeout: responseTimeout,
    sentinelCommandTimeout: responseTimeout,
    // Move as soon as sentinels announce a failover. The old primary takes writes until it is told.
    failoverDetector: true,
    retryStrategy: reconnectPause,
    // Otherwise closing a broken connection leaves a timer behind for two seconds.
    disconnectTimeout: 0,
  };
}

/** The options that point a copy of a client at another node of its cluster. */
export function optionsForNode(node: string, seed: RedisOptions): RedisOptions {
  const { host, port } = parseNode(node);
  return { host, port, tls: tlsFor(seed.tls, host, seed.host) };
}

/** A copy that is fit for a proxy. It keeps a ready check, so that requests wait for the login. */
export function plainCopyOf(redis: Redis): Redis {
  const copy = redis.duplicate({ ...PLAIN_HANDSHAKE, enableReadyCheck: true, lazyConnect: true });
  useAuthAsReadyCheck(copy);
  return copy;
}

/** A copy of the user's client, without its key prefix. It connects when told to. */
export function copyOf(redis: Redis | Cluster): Redis | Cluster {
  const overrides = { keyPrefix: '', lazyConnect: true };
  if (!redis.isCluster) return (redis as Redis).duplicate({ ...overrides, disconnectTimeout: 0 });
  const cluster = redis as Cluster;
  const redisOptions = { ...cluster.options.redisOptions, keyPrefix: '', disconnectTimeout: 0 };
  // The transport keeps its own map of the slots, and has its own subscribers.
  const unused = { slotsRefreshInterval: 0, shardedSubscribers: false };
  return cluster.duplicate([], { ...overrides, ...unused, redisOptions });
}

/**
 * Makes a copy read its login and TLS options from the original, where the user may change them.
 */
export function followLogin(copy: Redis, original: Redis): void {
  for (const name of [
    'username',
    'password',
    'tls',
    'sentinelUsername',
    'sentinelPassword',
  ] as const) {
    Object.defineProperty(copy.options, name, {
      get: () => original.options[name],
      enumerable: true,
    });
  }
}
