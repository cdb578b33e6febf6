// Holds every primitive of the contract. With `closes`, it also waits for each, then closes.
import { createClient } from '@leasehold/core';
import { primitives } from '../contract/primitives.mjs';
import { CLIENTS, namedClient } from '../support/clients.mjs';

const { address, name, lease, closes } = JSON.parse(process.argv[2]);
const library = namedClient ?? (address.topology === 'single' ? undefined : CLIENTS.ioredis5);
const users = library?.open(address);
await users?.connected();
const client = createClient({ redis: users?.redis ?? { host: address.host, port: address.port } });
const locks = primitives.map((primitive, index) =>
  primitive.lockOf(client, `${name}${index}.`, { isOtherProcess: true }),
);
const holds = await Promise.all(locks.map((lock) => lock.lock({ lease })));

if (closes) {
  const waits = locks.map((lock) => lock.lock({}).catch((error) => error.code));
  process.send('waiting');
  process.once('message', async () => {
    await client.close();
    await users?.close();
    const signals = holds.map((hold) => hold.signal.reason?.code);
    process.send({ waits: await Promise.all(waits), signals }, () => process.disconnect());
  });
} else {
  process.send(Date.now());
}
