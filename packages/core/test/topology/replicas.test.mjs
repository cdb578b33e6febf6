import { createClient } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import RedisMock from 'ioredis-mock';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';
import { useReplica } from '../support/replica.mjs';
import { PRIMITIVES } from './support.mjs';

describe('replica acknowledgement', () => {
  const fixture = useRedis();
  const patient = { replicas: { count: 1, timeout: 10_000 }, responseTimeout: 25_000 };
  const hasty = { replicas: { count: 1, timeout: 100 } };
  const pair = useReplica(fixture);
  const { freezeReplica, thaw, untilWaitingForReplica } = pair;
  const untilFree = () =>
    until(async () => (await pair.primary.call('exists', fixture.name)) === 0);

  it('works for every primitive', async () => {
    const client = fixture.client(patient);
    for (const [kind, use] of Object.entries(PRIMITIVES)) await use(client, fixture.name + kind);
  });

  it("grants once the replica has it, stalling neither the user's connection nor a refusal", async () => {
    const taken = await fixture.client().getLock(`${fixture.name}taken`).lock();
    const redis = fixture.bring();
    const client = fixture.client({ ...patient, redis });
    await freezeReplica();
    let granted = false;
    const locking = client.getLock(fixture.name).lock();
    void locking.then(() => (granted = true));
    expect(await client.getLock(taken.name).tryLock(), 'in the same batch').to.equal(false);
    await untilWaitingForReplica();
    expect(await client.getLock(taken.name).tryLock(), 'during the WAIT').to.equal(false);
    await redis.ping();
    expect(granted).to.equal(false);
    thaw();
    const { owner } = await locking;
    expect(await pair.replica.call('hget', fixture.name, owner)).to.equal('1');
  });

  it("gives nobody a single flight's kept result until the replica has it", async () => {
    const flight = fixture.client(hasty).getSingleFlight(fixture.name);
    const work = () => freezeReplica().then(() => 'done');
    expect(await flight.run(work, { keep: 600_000 })).to.equal('done');
    await failsWith('REPLICATION_FAILED', flight.run(expect.fail, { wait: 0 }));
    thaw();
    expect(await flight.run(expect.fail)).to.equal('done');
  });

  it('does not undo a grant for an earlier attempt that timed out before it was resent', async () => {
    const { client, proxy } = await fixture.faultyClient({
      replicas: { count: 1, timeout: 1_400 },
      responseTimeout: 1_500,
    });
    const lock = client.getLock(fixture.name);
    await lock.withLock(() => undefined, { wait: 20_000 });
    const [admin, looper] = [fixture.connect(), fixture.connect()];
    await admin.config('SET', 'lua-time-limit', '10');
    fixture.defer(() => pair.primary.call('config', 'set', 'lua-time-limit', '5000'));
    looper.eval('while true do end', 0).catch(() => undefined);
    await until(() => admin.get('any').then(() => false, Boolean));

    // BUSY ends the attempt's link, and its second copy waits for a new one that never gets ready.
    const known = new Set(proxy.links);
    const stuck = new Promise((resolve) => {
      proxy.onRequest = (_, link) => {
        if (known.has(link)) return;
        proxy.onRequest = undefined;
        link.silence();
        resolve(link);
      };
    });
    const locking = lock.lock({ wait: 20_000 });
    const link = await stuck;
    await admin.script('KILL');
    const hold = await locking;
    link.cut();
    for (let turn = 0; turn < 5; turn++) await hold.extend(30_000);
    await hold.release();
  });

  it('undoes and retries until the wait ends', async () => {
    const { client, proxy } = await fixture.faultyClient(hasty);
    let waits = 0;
    proxy.onRequest = (text) => (waits += text.includes('\r\nwait\r\n') ? 1 : 0);
    await freezeReplica();
    await failsWith('REPLICATION_FAILED', client.getLock(fixture.name).tryLock(1_000));
    expect(waits).to.be.above(1);
    await untilFree();

    const locking = client.getLock(fixture.name).tryLock(20_000);
    const before = waits;
    await until(() => waits > before + 1);
    thaw();
    expect(await locking).to.equal(true);
  });

  it('gives back the permit of an unacknowledged acquire', async () => {
    const semaphore = fixture.client(hasty).getSemaphore(fixture.name);
    await semaphore.trySetPermits(1);
    await freezeReplica();
    await failsWith('REPLICATION_FAILED', semaphore.tryAcquire());
    await until(async () => (await semaphore.availablePermits()) === 1);
  });

  it('answers more callers than it has connections, each by its deadline', async () => {
    const client = fixture.client({ replicas: { count: 1, timeout: 700 }, responseTimeout: 2_000 });
    await freezeReplica();
    const calls = [];
    for (let index = 0; index < 40; index++) {
      calls.push(failsWith('REPLICATION_FAILED', client.getLock(fixture.name + index).tryLock()));
      await pair.primary.call('ping');
    }
    await Promise.all(calls);
  });

  it('covers a resent acquire that finds its work done', async () => {
    const { client, proxy } = await fixture.faultyClient(hasty);
    await freezeReplica();
    const dropped = proxy.dropReplyTo(/acquire \d/);
    await failsWith('REPLICATION_FAILED', client.getLock(fixture.name).tryLock());
    await dropped;
    await untilFree();
  });

  it('covers an acquire whose connection breaks during the WAIT', async () => {
    const { client, proxy } = await fixture.faultyClient(hasty);
    await freezeReplica();
    const dropped = proxy.dropReplyTo(/\r\nwait\r\n/);
    await failsWith('REPLICATION_FAILED', client.getLock(fixture.name).tryLock());
    await dropped;
  });

  it('covers an acquire that meets NOSCRIPT', async () => {
    await pair.primary.call('script', 'flush');
    await freezeReplica();
    await failsWith('REPLICATION_FAILED', fixture.client(hasty).getLock(fixture.name).tryLock());
  });

  it('leaves no expiry on a counter when the ACL forbids PERSIST', async () => {
    const client = await fixture.clientWithout('persist', patient);
    const semaphore = client.getSemaphore(fixture.name);
    await fixture.client({ replicas: false }).getSemaphore(fixture.name).trySetPermits(1);
    await failsWith('REDIS_REFUSED', semaphore.tryAcquire());
    expect(await fixture.redis.pttl(fixture.name)).to.equal(-1);
    await until(async () => (await semaphore.availablePermits()) === 1);
  });

  it('does not let an attempt overtake a release on the other connection', async () => {
    const { client, proxy } = await fixture.faultyClient(patient);
    let ordinary;
    proxy.onRequest = (text, link) => /evalsha/.test(text) && (ordinary ??= link);
    await client.getLock(fixture.name).isLocked();
    const hold = await client.getLock(fixture.name).lock();
    ordinary.requests.hold();
    const releasing = hold.release();
    const again = client.thread(() => client.getLock(fixture.name).tryLock());
    await fixture.client(patient).getLock(`${fixture.name}other`).lock();
    proxy.restore();
    await releasing;
    expect(await again).to.equal(true);
  });

  it('loses a hold whose renewals are not acknowledged', async () => {
    const client = fixture.client({ ...hasty, watchdogTimeout: 1_500 });
    const hold = await client.getLock(fixture.name).lock({ wait: 20_000 });
    await freezeReplica();
    const { code, cause } = await aborted(hold.signal);
    expect([code, cause.code]).to.eql(['LOCK_LOST', 'REPLICATION_FAILED']);
  });

  it('is ignored by ioredis-mock, as is sharded pub/sub', async () => {
    const client = fixture.client({ ...hasty, pubsub: 'sharded', redis: new RedisMock() });
    const use = () => client.getLock(fixture.name).withLock(() => 1, { wait: 20_000 });
    expect(await Promise.all([use(), use()])).to.eql([1, 1]);
  });

  it('refuses bad options', async () => {
    const { url } = pair.primary;
    for (const [argument, options] of [
      ['replicas', { replicas: 1 }],
      ['replicas', { replicas: 'always' }],
      ['replicas.count', { replicas: { count: 'one', timeout: 1 } }],
      ['replicas.count', { replicas: { count: 0, timeout: 1 } }],
      ['replicas.count', { replicas: { count: 1.5, timeout: 1 } }],
      ['replicas.timeout', { replicas: { count: 1 } }],
      ['replicas.timeout', { replicas: { count: 1, timeout: 3_000 } }],
      ['pubsub', { pubsub: 'shard' }],
      ['redis.db', { redis: { port: pair.primary.port, db: NaN } }],
      ['redis.db', { redis: `${url}?db=x` }],
    ]) {
      const error = await failsWith('INVALID_ARGUMENT', () =>
        createClient({ redis: url, ...options }),
      );
      expect(error.message).to.include(`${argument} must be`);
    }
  });
});
