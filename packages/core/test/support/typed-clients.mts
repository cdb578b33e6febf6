// Only compiled: every client can be given without a cast.
import { createClient } from '@leasehold/core';
import * as ioredis5 from 'ioredis';
import * as ioredis6 from 'ioredis6';
import * as iovalkey from 'iovalkey';
import * as redis5 from 'redis';
import * as redis6 from 'redis6';

const cluster = { rootNodes: [] };
const sentinel = { name: 'locks', sentinelRootNodes: [] };
declare const declared: redis6.RedisClientType;

createClient({ redis: new ioredis5.Redis() });
createClient({ redis: new ioredis5.Cluster([]) });
createClient({ redis: new ioredis6.Redis() });
createClient({ redis: new ioredis6.Cluster([]) });
createClient({ redis: new iovalkey.Valkey() });
createClient({ redis: new iovalkey.Cluster([]) });
createClient({ redis: await redis5.createClient().connect() });
createClient({ redis: redis5.createClient({ RESP: 3 }).withTypeMapping({ 36: Buffer }) });
createClient({ redis: redis5.createCluster(cluster) });
createClient({ redis: redis5.createSentinel(sentinel) });
createClient({ redis: redis6.createClient({ RESP: 2 }) });
createClient({ redis: redis6.createCluster(cluster) });
createClient({ redis: redis6.createSentinel(sentinel) });
createClient({ redis: declared });

// @ts-expect-error It is no client.
createClient({ redis: new Map() });
// @ts-expect-error A pool will not do.
createClient({ redis: redis5.createClientPool() });
// @ts-expect-error ioredis has no such option.
createClient({ redis: { hots: 'localhost' } });
