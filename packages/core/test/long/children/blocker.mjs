// Takes a lock through a user's client, blocks for longer than its lease, and says if it still has it.
import { createClient } from '@leasehold/core';
import { CLIENTS } from '../../support/clients.mjs';
import { blockFor } from '../../support/fixture.mjs';

const { address, name, driver } = JSON.parse(process.argv[2]);
const { redis, connected } = CLIENTS[driver].open(address);
await connected();
const client = createClient({ redis, watchdogTimeout: 9_000 });
const hold = await client.getLock(name + driver).lock();
await new Promise((resolve) => process.send(hold.owner, resolve));
blockFor(13_000);
process.send(hold.isValid);
