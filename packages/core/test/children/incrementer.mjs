// Adds to a counter with an unprotected read, pause and write: under the lock, or without it.
import { once } from 'node:events';
import { setImmediate as pause } from 'node:timers/promises';
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';

const { address, name, locked, tasks, updates } = JSON.parse(process.argv[2]);
const redis = connectTo(address);
const client = createClient({ redis, responseTimeout: 20_000 });
const lock = client.getLock(name);

async function task() {
  for (let i = 0; i < updates / tasks; i++) {
    if (locked) await lock.lock();
    const value = Number(await redis.get(`${name}counter`));
    await pause();
    await redis.set(`${name}counter`, value + 1);
    if (locked) await lock.unlock();
  }
}

process.send('ready');
await once(process, 'message');
await Promise.all(Array.from({ length: tasks }, task));
await client.close();
redis.disconnect();
process.disconnect();
