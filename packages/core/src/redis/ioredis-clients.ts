import { type Cluster, Redis, type RedisOptions } from 'ioredis';

export function openLazily(url: string | undefined, options: RedisOptions): Redis {
  const lazy = { ...options, lazyConnect: true };
  return url === undefined ? new Redis(lazy) : new Redis(url, lazy);
}

export function dbOf(redis: Redis): number {
  // A URL whose path is no number gives NaN, for which ioredis selects nothing.
  return Number(redis.condition?.select ?? redis.options.db) || 0;
}

export function withoutPrefix(redis: Redis | Cluster): Redis | Cluster {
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
  type Node = { host?: string; port?: number };
  const show = ({ host, port }: Node): string => `${host ?? '127.0.0.1'}:${port ?? 6379}`;
  if (redis.isCluster) {
    const { startupNodes } = redis as unknown as { startupNodes: (string | number | Node)[] };
    const nodes = startupNodes.map((node) =>
      typeof node === 'object' ? show(node) : String(node).replace(/^.*@|[?].*$/g, ''),
    );
    return `the cluster of ${nodes.join(', ')}`;
  }
  const { options } = redis as Redis;
  if (options.sentinels)
    return `${options.name} (sentinels ${options.sentinels.map(show).join(', ')})`;
  return options.path ?? show(options);
}
