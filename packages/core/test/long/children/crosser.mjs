// Holds one lock, and on request waits for another under it.
import { once } from 'node:events';
import { createClient } from '@leasehold/core';

const { address, holds, wants, onDeadlock } = JSON.parse(process.argv[2]);
const client = createClient({ redis: `${address.host}:${address.port}`, onDeadlock });
client.on('deadlock', ({ cycle }) => process.send({ cycle }));

const cross = async () => {
  process.send('holding');
  await once(process, 'message');
  return client.getLock(wants).withLock(() => 'granted');
};
const outcome = await client
  .getLock(holds)
  .withLock(cross, { note: `has ${holds}` })
  .catch((error) => error.code);
process.send({ outcome });
