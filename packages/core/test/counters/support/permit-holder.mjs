// Takes a permit, says so, and stays until it is killed.
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';

const { address, name, factory, options } = JSON.parse(process.argv[2]);
const client = createClient({ redis: connectTo(address), watchdogTimeout: 1_500 });
process.send({ id: await client[factory](name, options).acquire() });
