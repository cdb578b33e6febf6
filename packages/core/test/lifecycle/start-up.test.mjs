import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { primitives } from '../contract/primitives.mjs';
import { CLIENTS } from '../support/clients.mjs';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { settingsFor } from './support.mjs';

const responseTimeout = 500;
const wait = 50_000;

/** Every kind of call that can wait. Each resolves with `true` if it has had its way. */
const CALLS = [
  ...primitives
    .filter(({ prepare }) => prepare === undefined)
    .map(({ lockOf }) => {
      return (client, name, options) => lockOf(client, name).lock(options).then(Boolean);
    }),
  (client, name, { wait }) => client.getTokenLock(name).tryLock(wait, 60_000).then(Boolean),
  (client, name, { wait }) => client.getCountDownLatch(name).await(wait),
  (client, name, options) => client.getSingleFlight(name).run(() => true, options),
];

const callAll = (client, name, options) =>
  CALLS.map((call, index) => call(client, `${name}${index}.`, options));

/** A cluster or sentinel object of node-redis does not outlast its own first `connect()`. */
const librariesFor = (topology) =>
  Object.values(CLIENTS).filter(
    ({ isNodeRedis }) => !isNodeRedis || (topology !== 'cluster' && topology !== 'sentinel'),
  );

for (const topology of ['single', 'sentinel', 'cluster', 'twemproxy']) {
  describe(`a Redis that starts late (${topology})`, () => {
    const fixture = useRedis(topology);

    it('is outlasted by calls with a wait and by elections, on every driver', async () => {
      const { address } = fixture.deployment;
      const powerOn = await fixture.deployment.powerOff();
      const brought = librariesFor(topology).map((each) => fixture.bring({}, address, each));
      const clients = [settingsFor(address), ...brought].map((redis) =>
        fixture.client({ redis, responseTimeout: 2_000 }),
      );
      const calls = clients.flatMap((client, index) => [
        ...callAll(client, `${fixture.name}${index}.`, { wait }),
        client.getLeaderElection(`${fixture.name}${index}`).run(() => true),
      ]);
      const results = Promise.allSettled(calls);
      // These began later, so each of those has seen an attempt fail by the time that they end.
      const unlimited = clients.map((client) => client.getLock(fixture.name).lock());
      await Promise.all(unlimited.map((call) => failsWith('REDIS_UNAVAILABLE', call)));
      await powerOn();
      expect(await results).to.eql(calls.map(() => ({ status: 'fulfilled', value: true })));
    });
  });
}

describe('a Redis that is not up yet', () => {
  const fixture = useRedis();
  let powerOn;
  beforeEach(async () => {
    const start = await fixture.deployment.powerOff();
    let started;
    powerOn = () => (started ??= start());
    fixture.defer(powerOn);
  });

  it('fails a call with a wait no sooner than its deadline, and names the cause', async () => {
    const client = fixture.client({ responseTimeout });
    const startedAt = performance.now();
    const failures = callAll(client, fixture.name, { wait: 1_200 }).map(async (call) => {
      const { message } = await failsWith('REDIS_UNAVAILABLE', call);
      expect(performance.now() - startedAt).to.be.at.least(1_200);
      expect(message).to.include('ECONNREFUSED');
    });
    await Promise.all(failures);
  });

  for (const first of ['with a wait', 'with no limit']) {
    it(`fails only the calls with no limit in a queue that starts with one ${first}`, async () => {
      const client = fixture.client({ responseTimeout });
      const kinds = primitives.filter(({ prepare }) => prepare === undefined);
      const locks = kinds.map(({ lockOf }, index) => lockOf(client, `${fixture.name}${index}.`));
      const patient = (lock) => lock.lock({ wait }).then((hold) => hold.release());
      const unlimited = (lock) => failsWith('REDIS_UNAVAILABLE', lock.lock({}));
      const before = first === 'with a wait' ? locks.map(patient) : [];
      const failures = [...locks, ...locks].map(unlimited);
      const served = Promise.all([...before, ...locks.map(patient)]);
      await Promise.race([served, Promise.all(failures)]);
      await powerOn();
      await served;
    });
  }

  it('lets a call with no limit wait on, once Redis has been reached', async () => {
    await powerOn();
    const hold = await fixture.client().getLock(fixture.name).lock();
    const waiting = fixture.client({ responseTimeout: 2_000 }).getLock(fixture.name).lock();
    await Promise.race([waiting, sleep(2_100)]);
    await hold.release();
    expect((await waiting).isValid).to.equal(true);
  });

  it('is outlasted by a wait for a counted permit', async () => {
    const semaphore = fixture.client({ responseTimeout }).getSemaphore(fixture.name);
    const waiting = semaphore.tryAcquire(1, wait);
    await failsWith('REDIS_UNAVAILABLE', semaphore.acquire());
    await powerOn();
    await fixture.client().getSemaphore(fixture.name).trySetPermits(1);
    expect(await waiting).to.equal(true);
  });

  it('has a candidate tell of it once', async () => {
    // The errors of the user's own connection are not reported, so these are the election's.
    const client = fixture.client({ redis: fixture.connect(), responseTimeout });
    const errors = [];
    client.on('error', ({ code, lockName }) => errors.push([code, lockName]));
    const twoTimeouts = async () => {
      await failsWith('REDIS_UNAVAILABLE', client.getLock('other').isLocked());
      await failsWith('REDIS_UNAVAILABLE', client.getLock('other').isLocked());
    };
    const leading = client.getLeaderElection(fixture.name).run(() => 'led');
    await until(() => errors.length > 0);
    await twoTimeouts();
    expect(errors).to.eql([['REDIS_UNAVAILABLE', fixture.name]]);
    await powerOn();
    expect(await leading).to.equal('led');
  });

  it('refuses a wrong password as soon as it is up, whatever the wait', async () => {
    const { host, port } = fixture.deployment.address;
    const client = fixture.client({ redis: `redis://me:wrong@${host}:${port}`, responseTimeout });
    const refusals = [
      ...callAll(client, fixture.name, { wait: 600_000 }),
      client.getLeaderElection(fixture.name).run(expect.fail),
    ].map((call) => failsWith('REDIS_REFUSED', call));
    await failsWith('REDIS_UNAVAILABLE', client.getLock('other').lock());
    await failsWith('REDIS_UNAVAILABLE', client.getLock('other').lock());
    await powerOn();
    await Promise.all(refusals);
  });
});
