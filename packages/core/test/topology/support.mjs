import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo, startDeployment, until } from '@leasehold/testkit';
import { expect } from 'chai';
import ioredis5 from 'ioredis';
import ioredis6 from 'ioredis6';
import { namedClient } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';

function driver({ Redis, Cluster }) {
  return {
    /** A user's client of this version, closed after the test. */
    connect(fixture, options, address = fixture.deployment.address) {
      const redis = connectTo(address, options, { Redis, Cluster });
      fixture.defer(() => redis.disconnect());
      return redis;
    },
  };
}

export const DRIVERS = { 'ioredis 5': driver(ioredis5), 'ioredis 6': driver(ioredis6) };

/** The driver that the environment names, or else both versions of ioredis. */
export const DRIVERS_UNDER_TEST = namedClient
  ? { [namedClient.name]: { connect: (fixture, ...rest) => fixture.bring(...rest) } }
  : DRIVERS;

export async function hasShardedChannels(server) {
  const [info] = await server.call('command', 'info', 'spublish');
  return info !== null;
}

/** Resolves once a waiter listens. It gives up long before a lease ends, so it must be woken. */
export async function waitsFor(fixture, client, name = fixture.name) {
  const granted = client.thread(async () => {
    const hold = await client.getLock(name).lock({ signal: AbortSignal.timeout(20_000) });
    await hold.release();
  });
  granted.catch(() => undefined);
  await Promise.race([granted, fixture.untilSubscribed()]);
  return { granted };
}

/** Outlasts the lease that a hold has now, which only a renewal lets it do. */
export async function survivesRenewal(client, hold, lease = 2_000) {
  await sleep(lease);
  expect(hold.isValid, 'the hold').to.equal(true);
  await until(() => client.getLock(hold.name).isLocked());
}

/** The fixture, on a topology in which every primary has a replica. */
export function useReplicated(topology) {
  const fixture = useRedis();
  before(async () => {
    fixture.redis.disconnect();
    await fixture.deployment.stop();
    fixture.deployment = await startDeployment(topology, { replicas: true });
    fixture.redis = connectTo(fixture.deployment.address);
  });
  return fixture;
}

/** Cuts a replica off from its primary until {@link allowReplication}. Both stay up. */
export async function cutOff(primary, replica) {
  await replica.call('config', 'set', 'masterauth', 'wrong');
  await replica.call('config', 'set', 'masteruser', 'nobody');
  await primary.call('client', 'kill', 'type', 'replica');
}

export async function allowReplication(replica) {
  await replica.call('config', 'set', 'masteruser', '');
  await replica.call('config', 'set', 'masterauth', '');
}

const useLock = (get) => async (client, name) => {
  const lock = get(client, name);
  await lock.withLock(async (hold) => {
    await hold.extend(40_000);
    expect(await lock.isLocked()).to.equal(true);
    expect(await lock.remainTimeToLive()).to.be.above(0);
    await lock.withLock(async () => expect(await lock.getHoldCount()).to.equal(2));
  });
  await lock.lock({ minHold: 5_000 }).then((hold) => hold.release());
  expect(await lock.forceUnlock()).to.equal(true);
};

/** For each primitive, a tour of its methods that leaves it free. */
export const PRIMITIVES = {
  lock: useLock((client, name) => client.getLock(name)),
  fenced: useLock((client, name) => client.getFencedLock(name)),
  spin: useLock((client, name) => client.getSpinLock(name)),
  fair: useLock((client, name) => client.getFairLock(name)),
  read: useLock((client, name) => client.getReadWriteLock(name).readLock()),
  write: useLock((client, name) => client.getReadWriteLock(name).writeLock()),
  async token(client, name) {
    const lock = client.getTokenLock(name);
    expect(await lock.unlock(await lock.lock(30_000))).to.equal(true);
    await lock.withLock((hold) => hold.extend(60_000));
  },
  async semaphore(client, name) {
    const semaphore = client.getSemaphore(name);
    await semaphore.trySetPermits(1);
    await semaphore.acquire();
    expect(await semaphore.tryAcquire(1, 20)).to.equal(false);
    await semaphore.release();
    await semaphore.addPermits(1);
    expect(await semaphore.drainPermits()).to.equal(2);
  },
  async permits(client, name) {
    const semaphore = client.getPermitExpirableSemaphore(name);
    await semaphore.trySetPermits(1);
    const id = await semaphore.acquire(30_000);
    await semaphore.updateLeaseTime(id, 40_000);
    expect(await semaphore.getLeaseTime(id)).to.be.above(30_000);
    expect(await semaphore.acquiredPermits()).to.equal(1);
    await semaphore.release(id);
    await semaphore.setPermits(2);
    await semaphore.withPermit(async () => expect(await semaphore.availablePermits()).to.equal(1));
  },
  async latch(client, name) {
    const latch = client.getCountDownLatch(name);
    await latch.trySetCount(1);
    expect(await latch.await(20)).to.equal(false);
    await latch.countDown();
    expect(await latch.getCount()).to.equal(0);
  },
};
