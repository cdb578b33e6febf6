import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Reconnects } from '../../dist/redis/transport/reconnects.js';
import { watched } from '../contention/support.mjs';
import { CLIENTS, namedClient } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';

const FAMILIES = namedClient ? [namedClient] : [CLIENTS.ioredis5, CLIENTS['node-redis6']];
// No renewal comes within a test, so only a check can find a loss.
const options = { watchdogTimeout: 600_000, responseTimeout: 25_000 };

/** Takes one of each kind of lease, without a look at any signal. Gives their names. */
async function holdEachKind(client, name) {
  const never = (started) => () => (started(), new Promise(() => undefined));
  const permits = client.getPermitExpirableSemaphore(`${name}permit`);
  await permits.trySetPermits(1);
  const takers = {
    lock: (key) => client.getLock(key).lock(),
    fixed: (key) => client.getLock(key).lock({ lease: 600_000 }),
    fair: (key) => client.getFairLock(key).lock(),
    read: (key) => client.getReadWriteLock(key).readLock().lock(),
    write: (key) => client.getReadWriteLock(key).writeLock().lock(),
    permit: () => new Promise((started) => void permits.withPermit(never(started))),
    flight: (key) => new Promise((started) => void client.getSingleFlight(key).run(never(started))),
  };
  for (const [kind, take] of Object.entries(takers)) await client.thread(() => take(name + kind));
  return Object.keys(takers).map((kind) => name + kind);
}

function lossesOf(client) {
  const names = [];
  client.on('lost', ({ name }) => names.push(name));
  return names;
}

for (const topology of ['single', 'sentinel', 'cluster']) {
  describe(`holds after a reconnect, on ${topology}`, () => {
    const fixture = useRedis(topology);

    for (const library of FAMILIES) {
      async function faultyClient(more) {
        const { address, proxy } = await fixture.deployment.throughProxy();
        fixture.defer(() => proxy.stop());
        const redis = fixture.bring({}, address, library);
        const client = fixture.client({ ...options, ...more, redis });
        fixture.defer(() => proxy.restore());
        await fixture.untilReachable(client);
        return { client, proxy };
      }

      it(`are all checked with no call made, with ${library.name}`, async () => {
        const { client, proxy } = await faultyClient();
        const lost = lossesOf(client);
        await holdEachKind(client, `${fixture.name}kept`);
        const names = await holdEachKind(client, `${fixture.name}gone`);
        proxy.goDown();
        for (const key of await fixture.keys()) if (/gone/.test(key)) await fixture.redis.del(key);
        proxy.restore();
        await until(() => lost.length >= names.length, 30_000);
        await client.getLock(fixture.name).withLock(() => undefined);
        expect(lost).to.have.members(names);
      });

      for (const replicas of ['auto', false]) {
        it(`are lost before a resent attempt wins, with ${library.name} and replicas ${replicas}`, async () => {
          const { client, proxy } = await faultyClient({ replicas });
          const lost = lossesOf(client);
          const lock = client.getLock(fixture.name);
          await client.thread(() => lock.lock());
          const written = new Promise((resolve) => {
            proxy.onRequest = (text, link) =>
              text.includes('acquire 1') && resolve(link.requests.hold());
          });
          const lostByThen = client.thread(() => lock.lock({ wait: 0 })).then(() => [...lost]);
          await written;
          proxy.onRequest = undefined;
          await fixture.redis.del(fixture.name);
          proxy.cut();
          expect(await lostByThen).to.eql([fixture.name]);
        });
      }
    }

    if (topology === 'cluster') {
      it('hold up no grant on another node', async () => {
        const { client, proxy } = await fixture.faultyClient(options);
        const { deployment, name } = fixture;
        const primary = await deployment.primaryOf(name);
        let other = name;
        while ((await deployment.primaryOf(other)) === primary) other += 'x';
        const hold = await client.getLock(name).lock();
        const checks = [];
        proxy.onRequest = (text, link) => /renew 1/.test(text) && checks.push(link.requests.hold());
        proxy.cutNode(primary);
        await until(() => checks.length > 0);
        await client.getLock(other).withLock(() => undefined);
        expect(checks).to.have.length(1);
        proxy.onRequest = undefined;
        proxy.restore();
        await hold.release();
      });
    }
  });
}

describe('a lock whose holder is being checked', () => {
  const fixture = useRedis();

  it('is not relayed to a local waiter', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const redis = fixture.bring({}, address, CLIENTS['node-redis6']);
    const client = fixture.client({ ...options, redis });
    await fixture.untilReachable(client);
    const lock = client.getLock(fixture.name);
    const [first, second] = [1, 2].map(() => watched(client.thread(() => lock.lock())));
    const hold = await first;
    proxy.goDown();
    await new Promise((resolve) => redis.once('reconnecting', resolve));
    await nextTurn();
    const released = hold.release();
    await sleep(10);
    expect(second.isSettled).to.equal(false);
    proxy.restore();
    await Promise.all([released, second]);
  });
});

describe('a holder that only reads isValid', () => {
  const fixture = useRedis();
  const hold = () => fixture.client(options).getLock(fixture.name).lock();

  it('sees that Redis has restarted empty', async () => {
    const held = await hold();
    await fixture.deployment.restartEmpty();
    await until(() => !held.isValid, 30_000);
  });

  it('sees that its key was evicted', async () => {
    const held = await hold();
    expect(held.isValid).to.equal(true);
    fixture.defer(() => fixture.redis.config('SET', 'maxmemory', 0));
    await fixture.redis.config('SET', 'maxmemory-policy', 'volatile-lru');
    await fixture.redis.config('SET', 'maxmemory', 1);
    await until(async () => (await fixture.redis.exists(fixture.name)) === 0);
    await fixture.redis.config('SET', 'maxmemory', 0);
    await until(() => !held.isValid, 30_000);
  });
});

describe('a check after a reconnect', () => {
  for (const [kind, holdsAll] of Object.entries({ server: true, unknown: true, cluster: false })) {
    it(`holds back ${holdsAll ? 'every grant' : 'only its slot'} at an address of kind ${kind}`, () => {
      const reconnects = new Reconnects({ driver: {}, endpoint: { kind } });
      const finish = reconnects.beginCheck('held');
      const heldBack = () => ['held', 'other'].map((key) => reconnects.holdsBack(key));
      expect(heldBack()).to.deep.equal([true, holdsAll]);
      finish();
      expect(heldBack()).to.deep.equal([false, false]);
    });
  }
});
