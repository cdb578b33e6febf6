// Takes a lock through node-redis, and closes only that client.
import { createClient } from '@leasehold/core';
import { createClient as createRedis } from 'redis6';

const { address, name } = JSON.parse(process.argv[2]);
const redis = await createRedis({ socket: { host: address.host, port: address.port } }).connect();
await createClient({ redis })
  .getLock(name)
  .withLock(() => undefined);
await redis.close();
