import { createRequire } from 'node:module';
import { createClient, LeaseholdError, TimeUnit } from 'leasehold';

const client = createClient({ redis: process.argv[2] });
const lock = client.getLock('imported');
await lock.tryLock(1, 10, TimeUnit.SECONDS);
const depth = await lock.getHoldCount();
await lock.unlock();

const required = createRequire(import.meta.url)('leasehold');
console.log(`${depth} ${await lock.isLocked()} ${required.LeaseholdError === LeaseholdError}`);
await client.close();
