import { isIP } from 'node:net';
import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import { nameOf, type NodeAddress, parseNode } from '../nodes.js';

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
export const ONE_LIFE = {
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
  // ioredis leaks the detector's sockets if this one is ended as it connects. Links follow the shared connection instead.
  failoverDetector: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  // ioredis 6 would swap the socket on a server's notice, and part a WAIT from its write.
  maintNotifications: 'disabled',
} satisfies AnyVersion as RedisOptions;

export const reconnectPause = (attempt: number): number =>
  Math.min(attempt * 20, LONGEST_RECONNECT_PAUSE);

/** For a connection that reconnects for as long as its client is open. */
export function lastingOptions(connectionName: string, responseTimeout: number): RedisOptions {
  return {
    connectionName,
    connectTimeout: responseTimeout,
    sentinelCommandTimeout: responseTimeout,
    // A replaced primary that is still up takes writes until a sentinel gets round to it.
    failoverDetector: true,
    retryStrategy: reconnectPause,
    // Otherwise closing a broken connection leaves a timer behind for two seconds.
    disconnectTimeout: 0,
  };
}

/** Hosted services pick a certificate, or a database, by the name that TLS asks for. */
export function withServerName(options: RedisOptions): RedisOptions {
  const { tls, host, sentinels, path } = options;
  if (!tls || !host || sentinels || path || isIP(host)) return options;
  const given = typeof tls === 'string' ? { profile: tls } : tls;
  return { ...options, tls: { servername: host, ...given } };
}

export function openLazily(options: RedisOptions): Redis {
  return new Redis({ ...withServerName(options), lazyConnect: true });
}

/** What leads a copy of a client to another node of its cluster. */
export function towards(node: string, seed: RedisOptions): RedisOptions {
  const { host, port } = parseNode(node);
  const { tls } = withServerName(seed);
  // A node that announces an address is held to the seed's name, and any other to its own.
  const isRenamed = tls?.servername !== undefined && tls.servername === seed.host && !isIP(host);
  return { host, port, tls: isRenamed ? { ...tls, servername: host } : tls };
}

/** A copy for a proxy. With no ready check, requests would not wait to see if the login worked. */
export function plainCopyOf(redis: Redis): Redis {
  const copy = redis.duplicate({ ...PLAIN_HANDSHAKE, enableReadyCheck: true, lazyConnect: true });
  // AUTH is the only command that both ioredis, before it is ready, and every proxy let through.
  const _readyCheck = (done: () => void): void => {
    const login = copy.condition?.auth;
    if (!login) return done();
    // ioredis has hung up by now if it minds the answer.
    void copy.auth(login as string, () => copy.stream.writable && done());
  };
  return Object.assign(copy, { _readyCheck });
}

export function dbOf(redis: Redis): number {
  // A URL whose path is no number gives NaN, for which ioredis selects nothing.
  return Number(redis.condition?.select ?? redis.options.db) || 0;
}

/** A copy of the user's client, without its key prefix. It connects when told to. */
export function copyOf(redis: Redis | Cluster): Redis | Cluster {
  const overrides = { keyPrefix: '', lazyConnect: true };
  if (!redis.isCluster) {
    const single = redis as Redis;
    return single.duplicate({ ...overrides, db: dbOf(single), disconnectTimeout: 0 });
  }
  const cluster = redis as Cluster;
  const redisOptions = { ...cluster.options.redisOptions, keyPrefix: '' };
  return cluster.duplicate([], { ...overrides, redisOptions, shardedSubscribers: false });
}

export function addressOf(redis: Redis | Cluster): string {
  if (redis.isCluster) {
    const { startupNodes } = redis as unknown as {
      startupNodes: (string | number | NodeAddress)[];
    };
    const nodes = startupNodes.map((node) =>
      typeof node === 'object' ? nameOf(node) : String(node).replace(/^.*@|[?].*$/g, ''),
    );
    return `the cluster of ${nodes.join(', ')}`;
  }
  const { options } = redis as Redis;
  if (options.sentinels)
    return `${options.name} (sentinels ${options.sentinels.map(nameOf).join(', ')})`;
  return options.path ?? nameOf(options);
}
