// Plays one scene, and never closes Leasehold's client. Nothing else keeps it alive, so it ends with
// code 13, for an unsettled await, if the client lets go too soon. It hangs if that never lets go.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { createClient } from '@leasehold/core';
import { settingsFor } from '../support.mjs';

const { address, name, scene, library, isCopied, options } = JSON.parse(process.argv[2]);
const pause = (time) => setTimeout(time, undefined, { ref: false });
const ignore = () => undefined;

async function open() {
  if (library === 'mock') return { redis: new (await import('ioredis-mock')).default() };
  if (library === undefined) return { redis: settingsFor(address) };
  const { CLIENTS } = await import('../../support/clients.mjs');
  const users = CLIENTS[library].open(address, { lazyConnect: isCopied });
  // With `credentials`, Leasehold connects a copy, and the user's client can stay unconnected.
  if (isCopied) return { redis: users.redis };
  await users.connected();
  return users;
}

const users = await open();
const credentials = () => ({ username: 'locks', password: 'secret', expiresAt: Date.now() + 6e5 });
// With times as long as these, a timer that is left behind shows as a hang.
const client = createClient({
  redis: users.redis,
  responseTimeout: 600_000,
  watchdogTimeout: 6_000_000,
  ...(isCopied && { credentials }),
  ...options,
});
const lock = client.getLock(name);

/** Lets the test act, and waits for its word. */
async function yieldToTest() {
  const answer = once(process, 'message');
  process.send('your turn');
  await answer;
}

const scenes = {
  /** Opens every kind of connection: for requests, for waiting, and for hearing of a loss. */
  async works() {
    const hold = await lock.lock();
    hold.signal.throwIfAborted();
    await client.thread(() => lock.tryLock(1_200));
    await client.inspect(name);
    if (!address.isProxy) for await (const each of client.list()) ignore(each);
    await pause(50);
    await hold.release();
    await setTimeout(50);
    await lock.withLock(() => pause(50));
  },

  async holdsEachKind() {
    await client.getLeaderElection(name).run(() => pause(1_200));
    await client
      .getPermitExpirableSemaphore(`${name}p`, { permits: 1 })
      .withPermit(() => pause(50));
    await client.getSingleFlight(`${name}f`).run(() => pause(50));
    await client.getMultiLock(lock, client.getLock(`${name}m`)).withLock(() => pause(50));
  },

  async holdsWithoutWatchdog() {
    const semaphore = client.getSemaphore(`${name}s`);
    await semaphore.trySetPermits(1);
    await semaphore.acquire();
    await pause(50);
    await semaphore.release();

    const tokenLock = client.getTokenLock(`${name}t`);
    const token = await tokenLock.lock(600_000);
    await pause(50);
    await tokenLock.unlock(token);
  },

  async leavesHold() {
    await lock.lock();
    await client.getTokenLock(`${name}t`).lock(600_000);
  },

  async leavesFixedLeases() {
    await client.getTokenLock(`${name}t`).lock(1_000);
    const { signal } = await lock.lock(1_000);
    if (!signal.aborted) await once(signal, 'abort');
  },

  async losesWhatItTook() {
    const semaphore = client.getSemaphore(`${name}s`);
    await semaphore.trySetPermits(2);
    await semaphore.acquire(2);
    await semaphore.delete();

    const tokenLock = client.getTokenLock(`${name}t`);
    const token = await tokenLock.lock(600_000);
    await createClient({ redis: users.redis }).getTokenLock(`${name}t`).unlock(token);
    await tokenLock.extend(token, 600_000);
    await tokenLock.withLock(({ owner }) => tokenLock.extend(owner, 600_000));
  },

  /** Its clients' tries to connect are out of step, so that one would always be under way. */
  async givesUpInTurn() {
    const clients = [0, 1, 2].map(() => createClient({ redis: users.redis, ...options }));
    const ask = (each, index) => setTimeout(400 * index).then(() => each.getLock(name).isLocked());
    await Promise.allSettled(clients.map(ask));
  },

  async dropsItsUnlock() {
    const hold = await lock.lock();
    await yieldToTest();
    hold.release().catch(ignore);
  },

  async awaitsLatch() {
    await client.getCountDownLatch(name).await();
  },

  async handsOff() {
    await (await lock.lock()).handOff(600_000);
  },

  async closes() {
    await lock.lock();
    await client.close({ drain: 50, release: true });
  },

  async usesItsOwnClient() {
    await lock.withLock(ignore);
    await users.redis.blpop(`${name}list`, 0.2);
  },

  async givesUp() {
    await lock.tryLock(100).catch(ignore);
  },

  async asksInOutage() {
    await lock.withLock(ignore, { wait: 30_000 });
    await yieldToTest();
    await lock.isLocked().catch(ignore);
    await setTimeout(2_000);
  },

  /** The test takes Redis away meanwhile, so that the client is reconnecting when this ends. */
  async idlesIntoOutage() {
    await lock.withLock(ignore, { wait: 30_000 });
    await yieldToTest();
    await setTimeout(300);
  },
};

await scenes[scene]();
await users.close?.();
