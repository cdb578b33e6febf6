// Holds every primitive of the contract. With `closes`, it also waits for each, then closes.
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';
import { primitives } from '../contract/primitives.mjs';

const { address, name, lease, closes } = JSON.parse(process.argv[2]);
const redis = address.topology === 'single' ? undefined : connectTo(address);
const client = createClient({ redis: redis ?? { host: address.host, port: address.port } });
const locks = primitives.map((primitive, index) =>
  primitive.lockOf(client, `${name}${index}.`, { isOtherProcess: true }),
);
const holds = await Promise.all(locks.map((lock) => lock.lock({ lease })));

if (closes) {
  const waits = locks.map((lock) => lock.lock({}).catch((error) => error.code));
  process.send('waiting');
  process.once('message', async () => {
    await client.close();
    redis?.disconnect();
    const signals = holds.map((hold) => hold.signal.reason?.code);
    process.send({ waits: await Promise.all(waits), signals }, () => process.disconnect());
  });
} else {
  process.send(Date.now());
}
