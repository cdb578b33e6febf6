// Rejects promises under a bare hold, and reports those that Node calls unhandled.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '@leasehold/core';

const { address, name } = JSON.parse(process.argv[2]);
const lock = createClient({ redis: `redis://${address.host}:${address.port}` }).getLock(name);

const labels = new Map();
const reported = [];
process.on('unhandledRejection', (reason, promise) => {
  reported.push(labels.get(promise) ?? `a promise that the user never saw: ${reason}`);
});
const fail = () => sleep(1).then(() => Promise.reject(new Error('failed')));
const ignore = () => undefined;

async function holder() {
  await lock.lock();
  labels.set(Promise.reject(new Error('failed')), 'dropped');
  labels.set(fail().then(ignore), 'dropped behind .then');
  labels.set((async () => await fail())(), 'dropped async function');
  labels.set(lock.lock({ signal: AbortSignal.abort() }), 'a dropped lock()');
  fail().catch(ignore);
  await Promise.race([fail(), Promise.resolve()]);
  await Promise.allSettled([fail()]);
  for (const call of [fail, () => lock.lock(NaN)]) {
    try {
      await call();
    } catch {
      // Handled, so it must not be reported.
    }
  }
  try {
    await fail();
  } finally {
    await lock.unlock();
  }
}

const holding = holder();
labels.set(holding, 'the holder itself');
while (!reported.includes('the holder itself')) await sleep(5);
await sleep(20);
process.send(reported);
