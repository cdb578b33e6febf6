// Waits for a lock, and says when it has had it.
import { createClient } from '@leasehold/core';

const { address, name, factory } = JSON.parse(process.argv[2]);
const client = createClient({
  redis: { host: address.host, port: address.port },
  responseTimeout: 20_000,
});
await client[factory](name).withLock(() => process.send('served'));
