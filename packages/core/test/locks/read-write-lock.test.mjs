import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';
import { expectEveryKeyToExpire, holdApart, isFreeFor, overhear } from '../support/holds.mjs';
import { lineKey, placesIn } from '../support/line.mjs';

const WAITING_TASKS = new URL('../support/waiting-tasks.mjs', import.meta.url);
const MINUTE = 60_000;

describe('the read-write lock', () => {
  const fixture = useRedis();
  const readLock = (client) => client.getReadWriteLock(fixture.name).readLock();
  const writeLock = (client) => client.getReadWriteLock(fixture.name).writeLock();
  const read = (client, options) => holdApart(client, readLock(client), options);
  const write = (client, options) => holdApart(client, writeLock(client), options);
  const canRead = (client) => isFreeFor(client, readLock(client));
  const canWrite = (client) => isFreeFor(client, writeLock(client));
  const waiting = async (side) =>
    (await placesIn(fixture, 'read-write')).filter(
      ({ size }) => (size === 1) === (side === 'read'),
    );
  const untilWaiting = (side) => until(async () => (await waiting(side)).length > 0);
  const ttl = () => fixture.redis.pttl(fixture.name);
  const releaseAll = (holds) => Promise.all(holds.map((hold) => hold.release()));
  const many = (count, take) => Promise.all(Array.from({ length: count }, take));

  /** Starts readers that wait behind the first of them, so that Redis knows of that one only. */
  async function queueReaders(client, count) {
    const first = read(client);
    await until(async () => (await waiting('read')).some((place) => place.client === client.id));
    await fixture.untilSubscribed();
    return [first, ...Array.from({ length: count - 1 }, () => read(client))];
  }

  it('admits many readers or one writer', async () => {
    const [a, b] = [fixture.client(), fixture.client()];
    const readers = [await read(a), await read(a), await read(b)];
    expect(await canWrite(a)).to.equal(false);
    await releaseAll(readers);
    const writer = await write(a);
    expect([await canRead(a), await canRead(b), await canWrite(b)]).to.eql([false, false, false]);
    await writer.release();
    expect(await fixture.keys()).to.eql([]);
  });

  it('renews a read hold while Redis is full', async () => {
    const client = fixture.client({ watchdogTimeout: 3_000 });
    const hold = await read(client);
    await fixture.redis.config('SET', 'maxmemory', '1');
    fixture.defer(() => fixture.redis.config('SET', 'maxmemory', '0'));
    await sleep(3_200);
    expect(hold.isValid).to.equal(true);
  });

  it('gives the same lock object each time, so that it can be unlocked through the pair', async () => {
    const pair = fixture.client().getReadWriteLock(fixture.name);
    await Promise.all([pair.writeLock().lock()]);
    await pair.writeLock().unlock();
    expect(await fixture.keys()).to.eql([]);
  });

  it('refuses a bad name', async () => {
    await failsWith('INVALID_ARGUMENT', () => fixture.client().getReadWriteLock(''));
  });

  it('answers queries for each side', async () => {
    const client = fixture.client();
    const ask = async (lock) => [
      await lock.isLocked(),
      await lock.getHoldCount(),
      Math.ceil((await lock.remainTimeToLive()) / MINUTE) || 0,
    ];
    const [reading, writing] = [readLock(client), writeLock(client)];
    await writing.lock(MINUTE);
    await writing.lock(MINUTE);
    expect(await ask(writing)).to.eql([true, 2, 1]);
    expect(await ask(reading)).to.eql([false, 0, 0]);
    await reading.lock(5 * MINUTE);
    expect(await ask(writing)).to.eql([true, 2, 1]);
    expect(await ask(reading)).to.eql([true, 1, 5]);
    await writing.unlock();
    await writing.unlock();
    expect(await ask(writing)).to.eql([false, 0, 0]);
    expect(await writing.remainTimeToLive()).to.equal(-2);
    expect(await ask(reading)).to.eql([true, 1, 5]);
  });

  it('lets parallel branches re-enter a read hold together', async () => {
    const lock = readLock(fixture.client());
    let inside = 0;
    const branch = () => lock.withLock(() => (inside++, until(() => inside === 3)));
    await lock.withLock(() => many(3, branch));
    expect(await fixture.keys()).to.eql([]);
  });

  describe('leases', () => {
    it("does not let a short or a renewing reader shorten another's lease", async () => {
      const client = fixture.client({ watchdogTimeout: 1_000 });
      const long = await read(client, { lease: MINUTE });
      const renewing = await read(client);
      const short = await read(client, { lease: 1_100 });
      await aborted(short.signal);
      expect(renewing.isValid).to.equal(true);
      await renewing.release();
      expect(await ttl()).to.be.above(MINUTE / 2);
      await long.release();
      await until(async () => (await fixture.keys()).length === 0);
    });

    it("does not let a long reader's lease outlast that reader", async () => {
      const client = fixture.client();
      const long = await read(client, { lease: 10 * MINUTE });
      await read(client, { lease: MINUTE });
      await long.release();
      expect(await ttl()).to.be.within(MINUTE / 2, MINUTE + 10);
    });

    it('admits a writer once a crowd of readers has lapsed, whatever lease one had', async () => {
      const client = fixture.client();
      const long = await read(client, { lease: 10 * MINUTE });
      await many(50, () => read(client, { lease: 500 }));
      await long.release();
      await (await write(client, { wait: 10_000 })).release();
      expect(await fixture.keys()).to.eql([]);
    });

    it("keeps the writer's lease when it reads for less, or for more", async () => {
      const client = fixture.client();
      await writeLock(client).lock(MINUTE);
      for (const lease of [2_000, 10 * MINUTE]) {
        await readLock(client).lock(lease);
        expect(await ttl()).to.be.above(Math.max(lease, MINUTE) / 2);
        await expectEveryKeyToExpire(fixture);
        await readLock(client).unlock();
        expect(await ttl()).to.be.within(MINUTE / 2, MINUTE + 10);
      }
      await writeLock(client).unlock();
      expect(await fixture.keys()).to.eql([]);
    });

    it("ends a writer's lease on time although it still reads", async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      const writer = await writeLock(a).lock(1_000);
      await readLock(a).lock(MINUTE);
      await read(b, { wait: 10_000 });
      expect(writer.isValid).to.equal(false);
      expect(await canWrite(b)).to.equal(false);
    });

    it('renews a writer that also reads', async () => {
      const [a, b] = [fixture.client({ watchdogTimeout: 1_000 }), fixture.client()];
      const writer = await writeLock(a).lock();
      await readLock(a).lock(MINUTE);
      await failsWith('LOCK_TIMEOUT', read(b, { wait: 1_300 }));
      await writer.release();
    });

    it('does not pile up readers that never unlock', async () => {
      const client = fixture.client();
      await read(client, { lease: MINUTE });
      const lapsing = await many(100, () => read(client, { lease: MINUTE }));
      const keys = lapsing.map(({ owner }) => `{${fixture.name}}:${owner}:rwlock_timeout:1`);
      await fixture.redis.del(keys);
      for (let round = 0; round < 100; round++) await canRead(client);
      expect(await fixture.redis.hlen(fixture.name)).to.be.below(20);
    });

    /** The least of three, since records of holds and looks for replicas can fall into any one. */
    async function commandsForOneRead(client) {
      return Math.min(await count(client), await count(client), await count(client));
    }

    async function count(client) {
      await fixture.redis.config('RESETSTAT');
      await canRead(client);
      const calls = (await fixture.redis.info('commandstats')).matchAll(/:calls=(\d+)/g);
      return [...calls].reduce((sum, [, count]) => sum + Number(count), 0);
    }

    it('spends as few commands on a reader among 1,000 others as among 100', async () => {
      const client = fixture.client();
      await many(100, () => read(client, { lease: MINUTE }));
      const amongFew = await commandsForOneRead(client);
      await many(900, () => read(client, { lease: MINUTE }));
      expect(await commandsForOneRead(client)).to.be.closeTo(amongFew, 3);
    });

    it('spends as few commands on a reader beside 1,000 levels of another as beside 100', async () => {
      const client = fixture.client();
      const enter = () => readLock(client).lock(MINUTE);
      await enter();
      await many(99, enter);
      const besideFew = await commandsForOneRead(client);
      await many(900, enter);
      expect(await readLock(client).getHoldCount()).to.equal(1_000);
      expect(await commandsForOneRead(client)).to.be.closeTo(besideFew, 3);
      expect(await ttl()).to.be.above(MINUTE / 2);
    });
  });

  describe('turns', () => {
    it('holds new readers back for a waiting writer, but lets a reader re-enter', async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      let writing;
      await readLock(a).withLock(async () => {
        writing = write(b);
        await untilWaiting('write');
        expect(await canRead(a)).to.equal(false);
        expect(await readLock(a).withLock(() => readLock(a).getHoldCount())).to.equal(2);
      });
      await (await writing).release();
      expect(await fixture.keys()).to.eql([]);
    });

    it('starves neither side when both come without end, and never mixes them', async () => {
      const clients = [fixture.client(), fixture.client()];
      const inside = { read: 0, write: 0 };
      const tasks = [];
      const isDone = () => tasks.every(({ turns }) => turns >= 10);
      async function run(lock, side, pause) {
        const task = { turns: 0 };
        tasks.push(task);
        const work = async () => {
          inside[side]++;
          expect(inside.write + Math.min(inside.read, 1)).to.equal(1);
          await sleep(pause);
          inside[side]--;
          task.turns++;
        };
        while (!isDone()) await lock.withLock(work, { wait: 15_000 });
      }
      await Promise.all(
        clients.flatMap((client) => [
          ...[3, 5, 7].map((pause) => run(readLock(client), 'read', pause)),
          ...[1, 2].map((pause) => run(writeLock(client), 'write', pause)),
        ]),
      );
    });

    it('serves the writers of different clients in order of arrival', async () => {
      const reader = await read(fixture.client());
      const served = [];
      const calls = [];
      for (const index of [0, 1, 2, 3, 4]) {
        calls.push(writeLock(fixture.client()).withLock(() => served.push(index)));
        await until(async () => (await waiting('write')).length === index + 1);
      }
      await reader.release();
      await Promise.all(calls);
      expect(served).to.eql([0, 1, 2, 3, 4]);
    });

    it('admits 20 waiting readers together when the writer leaves', async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      const writer = await write(a, { lease: 10 * MINUTE });
      const readers = await queueReaders(b, 20);
      await expectEveryKeyToExpire(fixture);
      await writer.release();
      await releaseAll(await Promise.all(readers));
      expect(await canWrite(a)).to.equal(true);
    });

    it('admits all waiting readers on a downgrade, and still no writer', async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      await writeLock(a).lock(10 * MINUTE);
      const readers = [...(await queueReaders(a, 10)), ...(await queueReaders(b, 10))];
      expect(await readLock(a).tryLock(5_000)).to.equal(true);
      await writeLock(a).unlock();
      await releaseAll(await Promise.all(readers));
      expect(await canWrite(b)).to.equal(false);
      await readLock(a).unlock();
      expect(await canWrite(b)).to.equal(true);
    });

    it('admits all readers that waited for one writer before the next, and no newcomer', async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      const first = await write(a);
      const readers = await queueReaders(b, 20);
      const second = write(fixture.client());
      await untilWaiting('write');
      await first.release();
      const holds = await Promise.all(readers);
      expect(await canRead(b)).to.equal(false);
      await releaseAll(holds);
      await second;
    });

    it('tells a writer that stood back of a reader whose lease is shorter than its sleep', async () => {
      const first = await write(fixture.client());
      const reader = read(fixture.client(), { lease: 900 });
      await untilWaiting('read');
      const second = write(fixture.client());
      await untilWaiting('write');
      const heard = await overhear(fixture, lineKey(fixture, 'read-write'));
      await first.release();
      await reader;
      expect(await heard()).to.include('901');
      await (await second).release();
    });

    it('admits the readers it held back when a waiting writer gives up', async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      const reader = await read(a);
      const controller = new AbortController();
      const writing = write(a, { signal: controller.signal }).catch((reason) => reason);
      await untilWaiting('write');
      const readers = await queueReaders(b, 20);
      await expectEveryKeyToExpire(fixture);
      controller.abort('enough');
      expect(await writing).to.equal('enough');
      await releaseAll([reader, ...(await Promise.all(readers))]);
      expect(await fixture.keys()).to.eql([]);
    });

    it('holds nobody back for a writer that only tried, or a reader that gave up', async () => {
      const client = fixture.client();
      const reader = await read(client);
      expect(await canWrite(client)).to.equal(false);
      expect(await canRead(client)).to.equal(true);
      await reader.release();
      const writer = await write(client);
      await failsWith('LOCK_TIMEOUT', read(client, { wait: 50 }));
      await writer.release();
      expect(await fixture.keys()).to.eql([]);
    });

    it('forgets waiting writers and readers that were killed', async () => {
      const client = fixture.client();
      const writer = await write(client, { lease: 10 * MINUTE });
      const children = ['read', 'write'].map((kind) =>
        fixture.fork(WAITING_TASKS, { kind, count: 50 }),
      );
      await Promise.all([untilWaiting('read'), untilWaiting('write')]);
      await Promise.all(children.map((child) => child.kill('SIGKILL') && once(child, 'exit')));
      await writer.release();
      await Promise.all(
        [write, read].map(async (take) => (await take(client, { wait: 8_000 })).release()),
      );
    });
  });

  describe('a thread on both sides', () => {
    it('gets an error at once if it reads and asks to write, and keeps its read hold', async () => {
      const client = fixture.client();
      await readLock(client).withLock(async () => {
        await failsWith('LOCK_ALREADY_HELD', writeLock(client).lock());
        await failsWith('LOCK_ALREADY_HELD', writeLock(client).tryLock());
        expect(await readLock(client).getHoldCount()).to.equal(1);
        expect(await canRead(client)).to.equal(true);
      });
    });

    it('may re-enter both, whoever waits', async () => {
      const client = fixture.client();
      await writeLock(client).lock();
      const next = write(fixture.client());
      await untilWaiting('write');
      await readLock(client).lock();
      await writeLock(client).lock();
      await readLock(client).lock();
      for (const lock of [writeLock(client), readLock(client)]) {
        expect(await lock.getHoldCount()).to.equal(2);
        await lock.unlock();
        await lock.unlock();
      }
      await next;
    });

    it('may not read afresh under a write hold that is lost', async () => {
      const client = fixture.client();
      await writeLock(client).lock();
      await fixture.redis.del(fixture.name);
      expect(await writeLock(client).isHeldByCurrentThread()).to.equal(false);
      await failsWith('LOCK_LOST', readLock(client).tryLock());
    });
  });

  describe('forceUnlock', () => {
    it('frees all readers, and wakes a writer', async () => {
      const client = fixture.client();
      const readers = await many(3, () => read(client));
      expect(await writeLock(client).forceUnlock()).to.equal(false);
      const writing = write(client);
      await untilWaiting('write');
      expect(await readLock(client).forceUnlock()).to.equal(true);
      const writer = await writing;
      for (const reader of readers) await failsWith('LOCK_LOST', reader.release());
      expect(await readLock(client).forceUnlock()).to.equal(false);
      await writer.release();
    });

    it('frees the writer, leaves its read hold, and wakes readers', async () => {
      const client = fixture.client();
      await writeLock(client).lock(10 * MINUTE);
      await readLock(client).lock();
      const [reading] = await queueReaders(client, 1);
      expect(await writeLock(client).forceUnlock()).to.equal(true);
      await (await reading).release();
      await failsWith('LOCK_LOST', writeLock(client).unlock());
      await readLock(client).unlock();
    });

    it('wakes readers when it comes through a plain lock', async () => {
      const client = fixture.client();
      await write(client, { lease: 10 * MINUTE });
      const [reading] = await queueReaders(client, 1);
      expect(await client.getLock(fixture.name).forceUnlock()).to.equal(true);
      await reading;
    });
  });

  for (const [side, take] of Object.entries({ read, write })) {
    it(`excludes, wakes and is woken by a plain lock on the ${side} side`, async () => {
      const [a, b] = [fixture.client(), fixture.client()];
      const takePlain = (options) => holdApart(a, a.getLock(fixture.name), options);
      const lease = 10 * MINUTE;
      const plain = await takePlain({ lease });
      await failsWith('LOCK_TIMEOUT', take(b, { wait: 0 }));
      const taking = take(b, { lease });
      await until(async () => (await fixture.channels()).length === 4);
      await plain.release();
      const held = await taking;
      await until(async () => (await fixture.channels()).length === 0);
      await failsWith('LOCK_TIMEOUT', takePlain({ wait: 0 }));
      const takingPlain = takePlain();
      await fixture.untilSubscribed();
      await held.release();
      await takingPlain;
    });

    it(`leaves an application's hash with a mode field alone on the ${side} side`, async () => {
      const data = { mode: 'read', title: 'Notes' };
      await fixture.redis.hset(fixture.name, data);
      await fixture.redis.pexpire(fixture.name, MINUTE);
      const lock = fixture.client().getReadWriteLock(fixture.name)[`${side}Lock`]();
      await failsWith('KEY_CONFLICT', lock.tryLock());
      await failsWith('KEY_CONFLICT', lock.forceUnlock());
      expect(await fixture.redis.hgetall(fixture.name)).to.eql(data);
    });
  }
});
