// Locks in a process where the watchdog can have no worker thread, and reports what became of it.
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import threads from 'node:worker_threads';
import { createClient } from '@leasehold/core';

const { address, name, obstacle } = JSON.parse(process.argv[2]);
const redis = { host: address.host, port: address.port };
const warnings = [];
process.on(
  'warning',
  ({ code, message }) => code?.startsWith('LEASEHOLD') && warnings.push(message),
);

if (obstacle === 'unshared') delete globalThis.SharedArrayBuffer;
if (obstacle === 'unclonable') {
  redis.Connector = class {
    check = () => true;
    connect = async () => (this.stream = connect(address.port, address.host));
    disconnect = () => this.stream?.destroy();
  };
}
if (obstacle === 'dying') {
  threads.Worker = class extends threads.Worker {
    constructor(_, options) {
      super('throw new Error("broken")', options);
    }
  };
}

const plain = createClient({ redis, watchdogTimeout: 1_500 });
const asking = createClient({ redis, maxStall: 5_000 });
const lock = plain.getLock(name);
const refusals = [];
const refused = (call) => call.catch(({ message }) => refusals.push(message));
const warned = once(process, 'warning');
const wasRenewed = await lock.withLock(async (hold) => {
  await Promise.all([warned, sleep(1_700)]);
  await refused(lock.withLock(() => undefined, { maxStall: 5_000 }));
  return hold.isValid;
});
await refused(lock.tryLock({ maxStall: 5_000 }));
await refused(asking.getLock(name).tryLock());
const members = ['a', 'b', 'c'].map((end) => asking.getLock(name + end));
await refused(asking.getRedLock(...members).lock());
await refused(asking.getMultiLock(...members).lock());
await asking.getLock(name).withLock(() => undefined, { maxStall: 0 });
await asking.getLock(name).withLock(() => undefined, { lease: 5_000 });
await Promise.all([plain.close(), asking.close()]);
process.send({ wasRenewed, warnings, refusals }, () => process.disconnect());
