// Leaves a lasting hold behind on the user's own client, and never closes Leasehold's.
import { createClient } from '@leasehold/core';
import { connectTo, until } from '@leasehold/testkit';

const { address, name } = JSON.parse(process.argv[2]);
const redis = connectTo(address, { failoverDetector: true });
const client = createClient({ redis });
const { signal } = await client.getLock(name).lock();
await until(async () => (await client.inspect(name)).owners[0].since);
await redis.del(name);
await until(() => signal.aborted);
await client.getLock(`${name}again`).lock();
redis.disconnect();
