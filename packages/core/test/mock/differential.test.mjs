import { expect } from 'chai';
import fc from 'fast-check';
import { namesOf, useRedis } from '../support/fixture.mjs';
import { useMock } from './support/mock-fixture.mjs';

const SEED = Number(process.env.SEED ?? 1);
const STEPS = Number(process.env.STEPS ?? 30);
// No lease ends during a run, so the outcome depends on the calls alone.
const lease = 3_600_000;

const keep = (party, hold) => party.holds.push(hold) && hold.token !== undefined;
const take = (lockOf) => async (party, name) =>
  keep(party, await party.client.thread(() => lockOf(party.client, name).lock({ wait: 0, lease })));
const reenter = async ({ client, holds }, name) =>
  holds.length > 0 && client.getLock(name).tryLock({ hold: holds[0], lease });
const release = ({ holds }) => holds.shift()?.release();
const inspect = async ({ client }, name) => {
  const { kind, ttl, owners, waiters } = await client.inspect(name);
  const parties = owners.map(({ mode, holdCount }) => mode + holdCount).sort();
  return { kind, ttl: Math.sign(ttl), parties, queued: waiters.queued };
};
const on =
  (factory, method, ...args) =>
  ({ client }, name) =>
    client[factory](name)[method](...args);
const side = (which) => (client, name) => client.getReadWriteLock(name)[which]();
const group = (factory) => (client, name) =>
  client[factory](...['', 'b', 'c'].map((suffix) => client.getLock(name + suffix)));
const permits = (method, ...args) => on('getPermitExpirableSemaphore', method, ...args);
const remember = (call) => async (party, name) => {
  const id = await call(party, name);
  return id !== null && party.ids.push(id);
};

const FAMILIES = {
  mutexes: {
    plain: take((client, name) => client.getLock(name)),
    fair: take((client, name) => client.getFairLock(name)),
    fenced: take((client, name) => client.getFencedLock(name)),
    multi: take(group('getMultiLock')),
    reenter,
    release,
    force: on('getLock', 'forceUnlock'),
    inspect,
    list: ({ client }, name) => namesOf(client.list(`${name}*`)),
  },
  'read-write locks': {
    read: take(side('readLock')),
    write: take(side('writeLock')),
    plain: take((client, name) => client.getLock(name)),
    release,
    forceRead: ({ client }, name) => side('readLock')(client, name).forceUnlock(),
    forceWrite: ({ client }, name) => side('writeLock')(client, name).forceUnlock(),
    inspect,
  },
  'expirable permits': {
    set: permits('setPermits', 3),
    add: permits('addPermits', -1),
    one: remember(permits('tryAcquire', { lease })),
    two: remember(permits('tryAcquire', { lease, permits: 2 })),
    release: (party, name) => party.ids[0] && permits('tryRelease', party.ids.shift())(party, name),
    held: permits('acquiredPermits'),
  },
  'semaphores and latches': {
    set: on('getSemaphore', 'trySetPermits', 2),
    acquire: on('getSemaphore', 'tryAcquire'),
    release: on('getSemaphore', 'release', 2),
    drain: on('getSemaphore', 'drainPermits'),
    setCount: on('getCountDownLatch', 'trySetCount', 2),
    countDown: on('getCountDownLatch', 'countDown'),
    delete: on('getCountDownLatch', 'delete'),
  },
  'token locks among other data': {
    token: remember(on('getTokenLock', 'tryLock', 0, lease)),
    unlock: (party, name) => on('getTokenLock', 'unlock', party.ids.pop() ?? 'none')(party, name),
    plain: take((client, name) => client.getLock(name)),
    count: on('getSemaphore', 'availablePermits'),
    text: ({ redis }, name) => redis.set(name, 'text', 'NX'),
    delete: ({ redis }, name) => redis.del(name),
    inspect,
  },
};

/** The type, size and kind of TTL of each key, and any number that a counter holds. */
async function stored(redis, name) {
  const sizes = { hash: 'hlen', zset: 'zcard', set: 'scard' };
  const describeKey = async (key) => {
    const type = await redis.type(key);
    const content = sizes[type]
      ? await redis[sizes[type]](key)
      : (await redis.get(key)).replace(/^[\da-f:-]{16,}$/, (id) => `${id.length > 16}`);
    return [key.replace(/[\da-f-]{36}:\d+/, 'owner'), type, content, (await redis.pttl(key)) > 0];
  };
  // Receipts are cleared away in the background.
  const keys = (await redis.keys(`*${name}*`)).filter((key) => !key.includes('receipt'));
  return (await Promise.all(keys.map(describeKey))).map(String).sort();
}

async function play(fixture, name, calls, steps) {
  const { redis } = fixture;
  const parties = [0, 1].map(() => ({ client: fixture.client(), redis, holds: [], ids: [] }));
  const history = [];
  for (const [index, call] of steps) {
    const outcome = await Promise.resolve(calls[call](parties[index], name)).catch((error) => {
      if (error.code === undefined) throw error;
      return error.code;
    });
    history.push({ call, outcome, stored: await stored(redis, name) });
  }
  return history;
}

describe(`ioredis-mock beside Redis (SEED=${SEED})`, () => {
  const [real, mock] = [useRedis(), useMock()];

  for (const [family, calls] of Object.entries(FAMILIES)) {
    it(`answers and stores the same for random calls on ${family}`, async () => {
      const step = fc.tuple(fc.nat(1), fc.constantFrom(...Object.keys(calls)));
      const steps = fc.sample(fc.noBias(step), { seed: SEED, numRuns: STEPS });
      const expected = await play(real, real.name, calls, steps);
      expect(new Set(expected.map(({ stored }) => String(stored))).size).to.be.above(2);
      expect(await play(mock, real.name, calls, steps)).to.deep.equal(expected);
    });
  }
});
