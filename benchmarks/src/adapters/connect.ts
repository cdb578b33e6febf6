import { Cluster, Redis } from 'ioredis';
import type { AdapterSettings } from './adapter.js';

/** A new ioredis client, of the cluster if the scenario has one. */
export function connect({ redis, cluster }: AdapterSettings): Redis | Cluster {
  if (!cluster) return new Redis(redis);
  return new Cluster([...cluster], { enableAutoPipelining: redis.enableAutoPipelining });
}
