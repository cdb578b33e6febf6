import { createClient } from '@leasehold/core';
import { connectTo, until } from '@leasehold/testkit';
import { TimerCensus } from '../../dist/worker/timers.js';

const { address, name } = JSON.parse(process.argv[2]);
const census = new TimerCensus();
const redis = connectTo(address);
const client = createClient({ redis });
await client
  .getLock(name)
  .withLock(() => until(() => redis.exists(`leasehold_holds:{${client.id}}`)));
process.send(await census.lingering());
