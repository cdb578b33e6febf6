// Makes `count` calls at once. The one that runs says so, and finishes when it is sent a message.
import { once } from 'node:events';
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';
import { untilRefused } from './helpers.mjs';

const { address, name, count } = JSON.parse(process.argv[2]);
const client = createClient({ redis: connectTo(address), watchdogTimeout: 3_000 });
const flight = client.getSingleFlight(name);

async function work() {
  process.send({ isRunning: true });
  const [order] = await once(process, 'message');
  if (order === 'throw') throw new Error('broken');
  return { pid: process.pid };
}

const calls = Array.from({ length: count }, () => flight.run(work).catch(({ message }) => message));
await untilRefused(flight);
process.send({ isWaiting: true });
process.send({ results: await Promise.all(calls) });
