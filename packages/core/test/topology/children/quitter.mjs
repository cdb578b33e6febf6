// Locks once and closes its own connection, but never its Leasehold client.
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';

const { address, name } = JSON.parse(process.argv[2]);
const redis = connectTo(address);
await createClient({ redis })
  .getLock(name)
  .withLock(() => undefined, { wait: 30_000 });
await redis.quit();
