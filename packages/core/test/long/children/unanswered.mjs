// Holds a lock for longer than its lease without asking after it, and says why it was lost.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '@leasehold/core';
import { blockFor } from '../../support/fixture.mjs';

const { address, name, watchdogTimeout, blocks } = JSON.parse(process.argv[2]);
const redis = { host: address.host, port: address.port };
const client = createClient({ redis, watchdogTimeout, responseTimeout: 60_000 });
const hold = await client.getLock(name).lock();
await new Promise((resolve) => process.send('held', resolve));
await (blocks ? blockFor : sleep)(watchdogTimeout + 500);
process.send(hold.signal.reason?.message ?? 'It stands');
