// Ends permits in every way there is, and reports how many holds stay in memory.
import { queryObjects } from 'node:v8';
import { createClient } from '@leasehold/core';
import { connectTo, until } from '@leasehold/testkit';
import { HoldEntry } from '../../../dist/lease/hold-entry.js';

const { address, name } = JSON.parse(process.argv[2]);
const redis = connectTo(address);
const client = createClient({ redis, watchdogTimeout: 1_500 });
const semaphore = client.getPermitExpirableSemaphore(name);
const elsewhere = createClient({ redis }).getPermitExpirableSemaphore(name);
let holds = 0;
client.on('acquired', () => holds++);
client.on('released', () => holds--).on('lost', () => holds--);

const endings = [
  async () => semaphore.release(await semaphore.acquire()),
  async () => semaphore.release(await semaphore.acquire({ permits: 3 })),
  async () => elsewhere.release(await semaphore.acquire({ permits: 2 })),
  async () => semaphore.updateLeaseTime(await semaphore.acquire(), 10),
  async () => {
    for (const id of await semaphore.acquire({ permits: 3 })) await semaphore.release(id);
  },
  () => semaphore.withPermit(() => undefined, { permits: 2 }),
  () => semaphore.acquire(1_000),
];

await semaphore.trySetPermits(1_000);
await Promise.all(endings.flatMap((end) => Array.from({ length: 20 }, end)));
await until(() => holds === 0);
// One that is still held shows that the count can see them.
await semaphore.acquire(60_000);
process.send(queryObjects(HoldEntry, { format: 'count' }));
