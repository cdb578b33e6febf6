import type { Cluster, Redis, RedisOptions } from 'ioredis';

/**
 * Calls `prepare` on a client that has not connected yet, or on each node of a cluster, and on
 * every copy that is later made of one. Copies are lazy, so that they are prepared before they
 * connect.
 */
export function prepareWithCopies(client: Redis | Cluster, prepare: (redis: Redis) => void): void {
  if (client.isCluster) {
    return void client.on('+node', (node: Redis) => prepareWithCopies(node, prepare));
  }
  const redis = client as Redis;
  const makeCopy = redis.duplicate.bind(redis) as (overrides: RedisOptions) => Redis;
  const duplicate = (overrides: RedisOptions = {}): Redis => {
    const copy = makeCopy({ ...overrides, lazyConnect: true });
    prepareWithCopies(copy, prepare);
    return copy;
  };
  prepare(Object.assign(redis, { duplicate }));
}
