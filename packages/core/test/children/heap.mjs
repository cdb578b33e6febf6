// Reports how the heap grows over a long life, and what is left running afterwards.
import { getEventListeners } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createClient } from '@leasehold/core';
import { until } from '@leasehold/testkit';

const { address, name, scenario, rounds } = JSON.parse(process.argv[2]);
const client = createClient({
  redis: { host: address.host, port: address.port },
  responseTimeout: 20_000,
});
const { signal } = new AbortController();
const FLOWS = 100;

/** Each runs one long flow, in which the same function goes on taking locks. */
const scenarios = {
  async cycles(flow, measure) {
    const lock = client.getLock(name + flow);
    for (let round = 0; round < rounds; round++) {
      await lock.lock();
      await lock.unlock();
      await measure(round);
    }
  },
  async handOverHand(flow, measure) {
    await client.getLock(`${name}${flow}-0`).lock();
    for (let round = 0; round < rounds; round++) {
      await client.getLock(`${name}${flow}-${round + 1}`).lock();
      await client.getLock(`${name}${flow}-${round}`).unlock();
      await measure(round);
    }
    await client.getLock(`${name}${flow}-${rounds}`).unlock();
  },
  async timeouts(_, measure) {
    for (let round = 0; round < rounds; round++) {
      if (await client.getLock(name).tryLock({ wait: 1, signal })) throw new Error('Not busy');
      await measure(round);
    }
  },
};

const timerCount = () =>
  process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
const heaps = [];
async function measure(round) {
  if (round !== Math.floor(rounds / 4) && round !== rounds - 1) return;
  globalThis.gc();
  heaps.push(process.memoryUsage().heapUsed);
}
const run = (_, flow) => scenarios[scenario](flow, flow === 0 ? measure : () => undefined);
await Promise.all(Array.from({ length: FLOWS }, run));
await nextTurn();
await nextTurn();
// A last clean-up may still be on its way.
await until(() => timerCount() === 0).catch(() => undefined);

process.send({
  bytesPerCall: (heaps[1] - heaps[0]) / (FLOWS * rounds * 0.75),
  timers: timerCount(),
  listeners: getEventListeners(signal, 'abort').length,
});
