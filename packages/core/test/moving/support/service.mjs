// One process of a service, at one step of docs/migrating.md. It works until it is told to stop.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';
import { MultiSemaphore, Semaphore } from 'redis-semaphore';
import { OLD_LIBRARIES } from './old-libraries.mjs';

const { addresses, name, step, lease, library, keyCount, limit } = JSON.parse(process.argv[2]);
const OLD_PREFIX = 'old:';
const store = connectTo(addresses[0]);
// The old code has an ioredis prefix, and the new code shares its connections and adds another.
const servers = addresses.map((address) => connectTo(address, { keyPrefix: OLD_PREFIX }));
const clients = servers.map((redis) =>
  createClient({ redis, keyPrefix: 'new:', watchdogTimeout: lease, responseTimeout: 20_000 }),
);
const [client] = clients;

function underLock() {
  const { open, keyOf } = OLD_LIBRARIES[library];
  const names = Array.from({ length: keyCount }, (_, index) => name + index);
  if (step === 'old') return open(servers, names, lease);
  const onEveryServer = (lockOn) =>
    clients.length > 1 ? client.getRedLock(...clients.map(lockOn)) : lockOn(client);
  const newLocks = names.map((each) => onEveryServer((on) => on.getLock(each)));
  const oldKeys = names.map((each) =>
    onEveryServer((on) => on.getTokenLock(OLD_PREFIX + keyOf(each), { prefix: false })),
  );
  const lock = client.getMultiLock(...(step === 'bridge' ? oldKeys : []), ...newLocks);
  return (work) => lock.withLock(work);
}

function underPermits() {
  const options = { lockTimeout: lease, refreshInterval: lease / 3, acquireTimeout: Infinity };
  const semaphore = client.getPermitExpirableSemaphore(name, { permits: limit });
  const withNew = (work, permits) => semaphore.withPermit(work, { permits });
  const withOld = async (work, permits) => {
    const old =
      permits > 1
        ? new MultiSemaphore(servers[0], name, limit, permits, options)
        : new Semaphore(servers[0], name, limit, options);
    await old.acquire();
    await work().finally(() => old.release());
  };
  const withBoth = (work, permits) => withNew(() => withOld(work, permits), permits);
  return { old: withOld, bridge: withBoth, new: withNew }[step];
}

const run = limit === undefined ? underLock() : underPermits();
let isStopping = false;
let wantsLongTurn = false;

/** Adds to a counter with a read, a pause and a write, which only a lock makes safe. */
async function turn(weight) {
  const isLong = wantsLongTurn;
  wantsLongTurn = false;
  const inside = await store.incrby(`${name}inside`, weight);
  const count = Number(await store.get(`${name}counter`));
  await sleep(isLong ? lease * 1.2 : 10);
  await store.set(`${name}counter`, count + 1);
  await store.decrby(`${name}inside`, weight);
  process.send({ step, inside, isLong });
}

/** Leasehold's callers come straight back, and so never leave the lock free by chance. */
async function caller(weight) {
  while (!isStopping) {
    await run(() => turn(weight), weight);
    if (step === 'old') await sleep(20);
  }
}

process.on('message', (order) => {
  if (order === 'stop') isStopping = true;
  else wantsLongTurn = true;
});
await Promise.all((limit === undefined ? [1, 1] : [1, 1, 1, 2]).map(caller));
await Promise.all(clients.map((each) => each.close()));
for (const redis of [store, ...servers]) redis.disconnect();
process.disconnect();
