import { setTimeout as sleep } from 'node:timers/promises';
import { Locked } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { take } from './long/support.mjs';
import { failsWith, useRedis } from './support/fixture.mjs';

describe('tryWithLock and tryWithPermit', () => {
  const fixture = useRedis();
  const both = (client) => [
    (...args) => client.getLock(fixture.name).tryWithLock(...args),
    (...args) =>
      client.getPermitExpirableSemaphore(`${fixture.name}p`, { permits: 1 }).tryWithPermit(...args),
  ];

  it('do not take a timeout within the function for a skip, and release', async () => {
    const client = fixture.client();
    const busy = client.getLock(`${fixture.name}busy`);
    await take(client, busy);
    for (const tryRun of both(client)) {
      await failsWith(
        'LOCK_TIMEOUT',
        tryRun(() => busy.lock({ wait: 0 })),
      );
      expect(await tryRun(() => 1)).to.eql({ ran: true, value: 1 });
    }
  });

  it('reject in an outage rather than skip', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 200 });
    proxy.onRequest = (_, link) => link.silence();
    for (const tryRun of both(client))
      await failsWith(
        'REDIS_UNAVAILABLE',
        tryRun(() => 1),
      );
  });

  it('reject if the hold was lost', async () => {
    for (const tryRun of both(fixture.client())) {
      await failsWith(
        'LOCK_LOST',
        tryRun(async () => fixture.redis.del(await fixture.keys())),
      );
    }
  });

  it('refuse bad arguments', async () => {
    for (const tryRun of both(fixture.client())) {
      for (const args of [[], [() => 1, 500], [() => 1, { wiat: 1 }], [() => 1, {}, 3]]) {
        await failsWith('INVALID_ARGUMENT', tryRun(...args));
      }
    }
  });

  it('re-enters for a call that the holder awaits, and skips for one that it does not', async () => {
    const lock = fixture.client().getLock(fixture.name);
    const { value } = await lock.tryWithLock(async () => {
      let unawaited;
      void lock.tryWithLock(() => 'stranger').then((result) => (unawaited = result));
      await until(() => unawaited);
      return [unawaited, await lock.tryWithLock(() => lock.tryWithLock(() => lock.getHoldCount()))];
    });
    expect(value).to.eql([{ ran: false }, { ran: true, value: { ran: true, value: 3 } }]);
  });

  it('runs a tick once with minHold', async () => {
    const tick = () =>
      fixture
        .client()
        .getLock(fixture.name)
        .tryWithLock(() => 1, { minHold: 60_000 });
    expect([await tick(), await tick()]).to.eql([{ ran: true, value: 1 }, { ran: false }]);
  });
});

describe('maxWaiters', () => {
  const fixture = useRedis();
  const ignore = () => undefined;

  it('counts by name and client, whatever sort of lock waits', async () => {
    const [client, other] = [fixture.client(), fixture.client()];
    const { name } = fixture;
    await take(other, other.getLock(name));
    client.getFairLock(name).lock().catch(ignore);
    client.getSpinLock(name).lock().catch(ignore);
    const error = await failsWith(
      'TOO_MANY_WAITERS',
      client.getLock(name).tryLock({ wait: 9_000, maxWaiters: ' 2 ' }),
    );
    expect(error).to.include({ lockName: name });
    expect(error.message).to.include('already has 2 waiting');
    const options = { wait: 20, maxWaiters: 1 };
    expect(await other.getLock(name).tryLock(options)).to.equal(false);
    expect(await client.getLock(`${name}free`).tryLock(options)).to.equal(true);
    expect(await client.getLock(name).tryLock({ maxWaiters: 1 })).to.equal(false);
  });

  it('never refuses a re-entry, of a lock or a group', async () => {
    const client = fixture.client();
    const [a, b, c] = ['a', 'b', 'c'].map((each) => client.getLock(fixture.name + each));
    for (const lock of [a, client.getMultiLock(a, b), client.getRedLock(a, b, c)]) {
      let waiter;
      const inner = await lock.withLock(async () => {
        waiter = client.thread(() => lock.withLock(ignore));
        return lock.withLock(() => 'in', { maxWaiters: 1 });
      });
      expect(inner).to.equal('in');
      await waiter;
    }
  });

  it('lets a writer read, and a holder await its own call later', async () => {
    const client = fixture.client();
    const pair = client.getReadWriteLock(fixture.name);
    const [read, write] = [pair.readLock(), pair.writeLock()];
    let waiter;
    const results = await write.withLock(async () => {
      waiter = client.thread(() => write.withLock(ignore));
      const later = write.withLock(() => 'later', { maxWaiters: 1 });
      await sleep(5);
      return [await later, await read.withLock(() => 'read', { maxWaiters: 1 })];
    });
    expect(results).to.eql(['later', 'read']);
    await waiter;
  });

  it('gives back what a multi-lock had taken', async () => {
    const client = fixture.client();
    const [a, b] = ['a', 'b'].map((each) => client.getLock(fixture.name + each));
    await take(client, b);
    take(client, b).catch(ignore);
    await failsWith('TOO_MANY_WAITERS', client.getMultiLock(a, b).lock({ maxWaiters: 1 }));
    expect(await a.isLocked()).to.equal(false);
  });

  it('is an option of semaphores, flights and @Locked', async () => {
    const [client, other] = [fixture.client(), fixture.client()];
    const options = { maxWaiters: 1 };
    const semaphore = client.getSemaphore(`${fixture.name}s`);
    await semaphore.trySetPermits(0);
    await take(other, other.getLock(fixture.name));
    await new Promise((resolve) => {
      other.getSingleFlight(`${fixture.name}f`).run(() => new Promise(() => resolve()));
    });
    const method = Locked(fixture.name, { client, ...options })(async () => 1, { kind: 'method' });
    const flight = client.getSingleFlight(`${fixture.name}f`);
    for (const call of [
      () => semaphore.acquire(options),
      () => flight.run(ignore, options),
      method,
    ]) {
      call().catch(ignore);
      await failsWith('TOO_MANY_WAITERS', call());
    }
  });

  it('is refused by name unless it is a count from 1', async () => {
    const lock = fixture.client().getLock(fixture.name);
    for (const maxWaiters of [0, -1, 1.5, NaN, 'many', '', null, true]) {
      const { message } = await failsWith('INVALID_ARGUMENT', lock.lock({ maxWaiters }));
      expect(message).to.match(/^maxWaiters must be/);
    }
    expect(await lock.tryLock({ maxWaiters: Infinity })).to.equal(true);
  });
});

describe('client.stats()', () => {
  const fixture = useRedis();

  it('gives the ages of the oldest hold and wait', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    const times = [performance.now()];
    await take(client, lock);
    times.push(performance.now());
    await sleep(30);
    times.push(performance.now());
    take(client, lock).catch(() => undefined);
    times.push(performance.now());
    await sleep(30);
    await client
      .getPermitExpirableSemaphore(`${fixture.name}p`, { permits: 2 })
      .acquire({ permits: 2 });
    take(client, lock).catch(() => undefined);
    const [before, stats, after] = [performance.now(), client.stats(), performance.now() + 1];
    expect(stats).to.include({ held: 2, waiting: 2 });
    expect(stats.oldestHold).to.be.within(before - times[1], after - times[0]);
    expect(stats.oldestWait).to.be.within(before - times[3], after - times[2]);
    await client.close();
    expect(client.stats()).to.eql({ held: 0, waiting: 0, oldestHold: 0, oldestWait: 0 });
  });

  it('counts a leader and a candidate, but not their ages, and no re-entry', async () => {
    const client = fixture.client();
    const election = client.getLeaderElection(fixture.name);
    for (let count = 0; count < 2; count++)
      election.run(() => new Promise(() => {})).catch(() => undefined);
    await until(() => client.stats().held === 1);
    await sleep(5);
    expect(client.stats()).to.eql({ held: 1, waiting: 1, oldestHold: 0, oldestWait: 0 });
    const lock = client.getLock(`${fixture.name}nested`);
    expect(await lock.withLock(() => lock.withLock(() => client.stats().held))).to.equal(2);
  });
});
