// Drops clients without closing them, and reports whether they and the worker thread go.
import { once } from 'node:events';
import { createClient } from '@leasehold/core';
import { connectTo, until } from '@leasehold/testkit';
import { blockFor } from '../../support/fixture.mjs';

const { address, name } = JSON.parse(process.argv[2]);
const redis = connectTo(address);
const started = once(process, 'worker');
const newClient = () => createClient({ redis, watchdogTimeout: 3_000 });
const afterCollections = (condition) => until(() => (globalThis.gc(), condition()));

/** Only its client refers to the listener. */
async function useAndDrop() {
  const [client, listener] = [newClient(), () => undefined];
  client.on('error', listener);
  await client.getLock(`${name}dropped`).withLock(() => undefined);
  return new WeakRef(listener);
}

await newClient()
  .getLock(name)
  .withLock(async () => {
    const dropped = await useAndDrop();
    await afterCollections(() => dropped.deref() === undefined);
    blockFor(3_600);
  });
const [worker] = await started;
await afterCollections(() => worker.threadId === -1);
redis.disconnect();
