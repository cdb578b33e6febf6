// Uses each of many names once, for a permit and for a flight, and reports how the heap has grown.
import { getHeapCodeStatistics } from 'node:v8';
import { createClient } from '@leasehold/core';
import { connectTo, until } from '@leasehold/testkit';

const { address, name, count } = JSON.parse(process.argv[2]);
const client = createClient({ redis: connectTo(address), responseTimeout: 20_000 });
const FLOWS = 200;
let holds = 0;
client.on('acquired', () => holds++);
client.on('released', () => holds--).on('lost', () => holds--);

async function use(index) {
  const semaphore = client.getPermitExpirableSemaphore(`${name}user:${index}`, { permits: 3 });
  // Some are never given back, as after a crash.
  await (index % 10 === 0 ? semaphore.acquire(2_000) : semaphore.withPermit(() => index));
  const flight = client.getSingleFlight(`${name}page:${index}`);
  const result = await flight.run(() => index, { keep: index % 2 === 0 ? 500 : 0 });
  if (result !== index) throw new Error(`Got ${result} for ${index}`);
}

async function heapAfter(first, end) {
  let next = first;
  const flow = async () => {
    while (next < end) await use(next++);
  };
  await Promise.all(Array.from({ length: FLOWS }, flow));
  await until(() => holds === 0);
  globalThis.gc();
  // V8 compiles and drops code when it sees fit, which would move the result by a few bytes a name.
  const code = getHeapCodeStatistics();
  return (
    process.memoryUsage().heapUsed - code.code_and_metadata_size - code.bytecode_and_metadata_size
  );
}

// The first names compile the code.
const before = await heapAfter(0, count / 10);
const after = await heapAfter(count / 10, count);
await client.close();
process.send({ bytesPerName: (after - before) / (count * 0.9) });
