import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { Runtime } from '../driver.js';
import { isRecord } from '../../api/options/checks.js';
import { IoredisDriver } from './ioredis/ioredis-driver.js';
import { checkIoredis } from './location/of-ioredis.js';
import { locationOfSettings } from './location/of-settings.js';
import { readOptions } from './location/option-types.js';
import { mockRuntime } from './memory/mock-driver.js';
import { NodeRedisDriver } from './node-redis/node-redis-driver.js';
import { recognizeNodeRedis } from './node-redis/recognize.js';
import { system } from './system.js';
import { threads } from './threads.js';

type Method = (...args: never[]) => unknown;

/** A `Redis` or `Cluster` of iovalkey, or of another version of ioredis. */
export type IoredisLike = Record<'evalsha' | 'duplicate' | 'defineCommand', Method>;

/** What node-redis's `createClient`, `createCluster` or `createSentinel` gives. */
export type NodeRedisLike = Record<'evalSha' | 'sSubscribe' | 'withTypeMapping', Method>;

/** What the `redis` option may be. */
export type RedisSource =
  string | (RedisOptions & { url?: string }) | Redis | Cluster | IoredisLike | NodeRedisLike;

// Go by its methods and not by `instanceof`: the user's ioredis may be another copy than ours.
function isIoredis(value: unknown): value is Redis | Cluster {
  const methods = ['evalsha', 'duplicate', 'defineCommand'];
  return isRecord(value) && methods.every((key) => typeof value[key] === 'function');
}

function withThreads(openDriver: Runtime['openDriver']): Runtime {
  return { ...system, threads, openDriver };
}

/** Checks the `redis` option, and picks the driver for it. */
export function runtimeFor(redis: unknown): Runtime {
  const usersClient = isRecord(redis) && recognizeNodeRedis(redis);
  if (usersClient) return withThreads((given) => new NodeRedisDriver(usersClient(), given));
  if (!isIoredis(redis)) {
    const location = locationOfSettings(redis);
    return withThreads((given) => new IoredisDriver({ location }, given));
  }
  if (redis.status === undefined) {
    readOptions({ db: (redis as Partial<Redis>).options?.db });
    return mockRuntime(redis);
  }
  checkIoredis(redis);
  return withThreads((given) => new IoredisDriver({ client: redis }, given));
}
