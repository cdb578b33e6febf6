// Drops instrumented clients, collects garbage, and reports what the gauges then show.
import { createClient } from '@leasehold/core';
import { instrument } from '@leasehold/opentelemetry';
import { until } from '@leasehold/testkit';
import { AggregationTemporality } from '@opentelemetry/sdk-metrics';
import { createSdk } from './sdk.mjs';

const { address, name } = JSON.parse(process.argv[2]);
const sdk = createSdk({ aggregationTemporalitySelector: () => AggregationTemporality.DELTA });

function newClient() {
  const client = createClient({ redis: `redis://${address.host}:${address.port}` });
  instrument(client, { meterProvider: sdk.meterProvider, tracerProvider: false });
  return client;
}

async function useAndClose() {
  const client = newClient();
  await client.getLock(name).withLock(() => sdk.gauges());
  await client.close();
  return new WeakRef(client);
}

/** A look at a weak reference keeps its target for that turn, so garbage is collected first. */
const afterCollecting = (condition) =>
  until(() => {
    globalThis.gc();
    return condition();
  });

const closed = await useAndClose();
await afterCollecting(() => closed.deref() === undefined);
const afterClosing = await afterCollecting(async () => {
  const gauges = await sdk.gauges();
  return gauges['hold.active'] === undefined && gauges;
});

const lock = newClient().getLock(name);
await lock.lock();
globalThis.gc();
process.send({ afterClosing, heldByBareLock: (await sdk.gauges())['hold.active'] });
