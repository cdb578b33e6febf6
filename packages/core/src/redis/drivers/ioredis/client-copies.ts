import type { Cluster, Redis, RedisOptions } from 'ioredis';

/**
 * Prepares a client that has not connected yet, or each node of a cluster, and every copy that is
 * made of one. A copy then connects at its first command, or when it is told to.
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
