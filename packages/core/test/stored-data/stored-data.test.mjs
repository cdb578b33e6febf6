import { expect } from 'chai';
import { take, watched } from '../contention/support.mjs';
import { failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { isFreeFor } from '../support/holds.mjs';
import { load, scenesOf } from './load.mjs';

// Nothing that a test reads may run out under it, however busy the machine is.
const SLACK = 600_000;
const clientIdsOf = (parties) => parties.map(({ clientId }) => clientId);

/** Expects every kind of lock to be refused, and gives what inspection shows. */
async function expectHeld({ client, name, told }) {
  const locks = [client.getLock(name), client.getFairLock(name), client.getSpinLock(name)];
  for (const lock of locks) expect(await isFreeFor(client, lock)).to.equal(false);
  const info = await client.inspect(name);
  expect(info).to.include({ isLocked: true });
  expect(info.ttl).to.be.above(0);
  expect(await namesOf(client.list())).to.include(name);
  if (told.owner) expect(info.owners.map(({ id }) => id)).to.include(told.owner);
  return info;
}

async function expectSidesHeld({ client, name }, { admitsReaders }) {
  const pair = client.getReadWriteLock(name);
  expect(await isFreeFor(client, pair.writeLock())).to.equal(false);
  expect(await isFreeFor(client, pair.readLock())).to.equal(admitsReaders);
  const info = await client.inspect(name);
  expect(info).to.include({ kind: 'read-write', isLocked: true });
  return info;
}

async function expectPermitAfterRelease({ client, name }) {
  const semaphore = client.getSemaphore(name);
  const free = await semaphore.availablePermits();
  await semaphore.release();
  await semaphore.acquire(free + 1);
  expect(await semaphore.availablePermits()).to.equal(0);
}

/** For each scene, what this version must make of it. */
const READERS = {
  async lock(scene) {
    const [owner] = (await expectHeld(scene)).owners;
    expect(owner).to.include({ holdCount: 2, mode: 'exclusive' });
    expect(owner.process.pid).to.equal(scene.told.pid);
    expect(owner.note).to.equal(scene.format === 1 ? null : 'nightly import');
    if (scene.format > 1) expect(scene.now - owner.since).to.be.within(500, 2_000);
  },
  'spin-lock': expectHeld,
  'non-reentrant-lock': expectHeld,
  'voided-call': expectHeld,

  async 'fenced-lock'(scene) {
    const { client, name, told } = scene;
    expect((await expectHeld(scene)).fencingToken).to.equal(told.token);
    const lock = client.getFencedLock(name);
    expect(await lock.getToken()).to.equal(told.token);
    await lock.forceUnlock();
    expect((await take(client, lock)).token).to.be.above(told.token);
  },

  async 'min-hold'(scene) {
    expect((await expectHeld(scene)).owners[0].released).to.equal(true);
  },

  async 'multi-lock'({ client, name }) {
    const members = ['a', 'b'].map((end) => client.getLock(`${name}:${end}`));
    for (const member of members) expect(await member.isLocked()).to.equal(true);
    expect(await isFreeFor(client, client.getMultiLock(...members))).to.equal(false);
  },

  /** The scene is one of its three servers. */
  'red-lock': expectHeld,

  async election({ client, name, told }) {
    expect(await client.getLeaderElection(name).getLeader()).to.equal(told.owner);
  },

  // The waiters of these formats are outsiders, whose own queues order only themselves.
  'fair-lock': expectHeld,

  async readers(scene) {
    const { owners } = await expectSidesHeld(scene, { admitsReaders: true });
    const [first, second] = scene.told.owners;
    expect(owners.map(({ id, mode, holdCount }) => [id, mode, holdCount])).to.have.deep.members([
      [first, 'read', 2],
      [second, 'read', 1],
    ]);
  },

  async writer(scene) {
    const { owners } = await expectSidesHeld(scene, { admitsReaders: false });
    expect(owners.map(({ mode }) => mode)).to.have.members(['write', 'read']);
    // The writer's own lease is 40 s shorter than the key's, which its read hold has lengthened.
    const pair = scene.client.getReadWriteLock(scene.name);
    const writing = await pair.writeLock().remainTimeToLive();
    expect(writing - SLACK).to.be.at.most(20_000);
    expect((await pair.readLock().remainTimeToLive()) - writing).to.be.above(20_000);
  },

  async 'readers-turn'(scene) {
    const { owners } = await expectSidesHeld(scene, { admitsReaders: true });
    expect(owners[0].id).to.equal(scene.told.owner);
  },

  async 'token-lock'({ client, name, told }) {
    const lock = client.getTokenLock(name);
    expect(await lock.tryLock(0, 1_000)).to.equal(null);
    expect(await client.inspect(name)).to.include({ kind: 'token', isLocked: true });
    expect(await lock.unlock(told.token)).to.equal(true);
    expect(await lock.tryLock(0, 1_000)).to.be.a('string');
  },

  async semaphore({ client, name }) {
    const semaphore = client.getSemaphore(name);
    expect(await semaphore.trySetPermits(9)).to.equal(false);
    expect([await semaphore.tryAcquire(4), await semaphore.tryAcquire(3)]).to.eql([false, true]);
  },
  'semaphore-line': expectPermitAfterRelease,
  'semaphore-share': expectPermitAfterRelease,

  async permits({ client, name, told }) {
    const semaphore = client.getPermitExpirableSemaphore(name);
    expect([await semaphore.availablePermits(), await semaphore.acquiredPermits()]).to.eql([1, 2]);
    expect((await semaphore.getLeaseTime(told.ids[1])) - SLACK).to.be.within(60_001, 120_000);
    await semaphore.release(told.ids[0]);
    expect(await semaphore.availablePermits()).to.equal(2);
  },

  async 'declared-size'({ client, name, told }) {
    const semaphore = client.getPermitExpirableSemaphore(name, { permits: 2 });
    expect(await semaphore.availablePermits()).to.equal(1);
    expect((await client.inspect(name)).owners.map(({ id }) => id)).to.eql([told.id]);
    await semaphore.release(told.id);
    expect(await semaphore.availablePermits()).to.equal(2);
  },

  async latch({ client, name }) {
    const latch = client.getCountDownLatch(name);
    expect([await latch.getCount(), await latch.await(0)]).to.eql([2, false]);
    await Promise.all([latch.await(), latch.countDown(), latch.countDown()]);
  },

  async line(scene) {
    const { processes } = (await expectHeld(scene)).waiters;
    expect(clientIdsOf(processes)).to.eql([scene.told.waiting]);
  },

  /** Its holder waits for a second lock. Holding that one and waiting for the first closes a cycle. */
  async blocked(scene) {
    const { client, name, redis, keys } = scene;
    await expectHeld(scene);
    const wanted = client.getLock(`${name}:wanted`);
    await wanted.forceUnlock();
    const reported = new Promise((resolve) => client.on('deadlock', resolve));
    watched(wanted.withLock(() => client.getLock(name).withLock(expect.fail)));
    // A wait that goes on is posted again and again, and only such a one counts.
    const record = `leasehold_blocked:{${name}}`;
    const [[field, text]] = Object.entries(keys[record].hash);
    const since = `"since":${scene.now - 1_000}`;
    const hash = { [field]: text.replace(/"since":<.*?>/, since) };
    const posting = setInterval(() => load(redis, { [record]: { hash } }, SLACK), 200).unref();
    const { cycle } = await reported.finally(() => clearInterval(posting));
    const step = cycle.find((it) => it.name === name);
    expect(step).to.include({ owner: scene.told.owner, waitsFor: `${name}:wanted` });
  },

  'behind-java': expectHeld,

  async 'kept-result'({ client, name }) {
    const result = await client.getSingleFlight(name).run(expect.fail, { keep: 60_000 });
    expect(result).to.eql({ total: 155, lines: ['a', null] });
  },

  async flight({ client, name }) {
    await failsWith('LOCK_TIMEOUT', client.getSingleFlight(name).run(expect.fail, { wait: 0 }));
  },

  async ticket(scene) {
    const { client, name, told } = scene;
    const [owner] = (await expectHeld(scene)).owners;
    expect(owner).to.include({ handedOff: true, note: 'for the mailer' });
    const hold = await take(client, client.getFencedLock(name), { ticket: told.ticket });
    expect(hold.token).to.be.above(told.token);
    await hold.release();
    expect(await client.getLock(name).isLocked()).to.equal(false);
  },
};

/** The scenes with entries of waiters, and a lock that would have to queue behind them. */
const QUEUES = {
  'fair-lock': (client, name) => client.getFairLock(name),
  'behind-java': (client, name) => client.getFairLock(name),
  line: (client, name) => client.getLock(name),
  readers: (client, name) => client.getReadWriteLock(name).readLock(),
  writer: (client, name) => client.getReadWriteLock(name).writeLock(),
  'readers-turn': (client, name) => client.getReadWriteLock(name).writeLock(),
};

for (const format of [1, 2]) {
  describe(`what format ${format} has stored`, () => {
    const fixture = useRedis();
    const scenes = scenesOf(format);
    beforeEach(() => fixture.redis.flushall());

    for (const [name, { told, keys }] of Object.entries(scenes)) {
      it(`is read whole: ${name}`, async () => {
        const { redis } = fixture;
        const now = await load(redis, keys, SLACK);
        await READERS[name]({ client: fixture.client(), redis, format, name, told, keys, now });
      });
    }

    it('holds nobody up for long once its holders and waiters have gone', async () => {
      const client = fixture.client();
      const turns = Object.keys(QUEUES)
        .filter((name) => name in scenes)
        .map(async (name) => {
          await load(fixture.redis, scenes[name].keys);
          // A read-write lock's holders all go with its key.
          await client.getLock(name).forceUnlock();
          const lock = QUEUES[name](client, name);
          expect(await lock.withLock(() => name, { wait: 20_000 })).to.equal(name);
        });
      await Promise.all(turns);
    });
  });
}
