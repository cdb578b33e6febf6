import { randomUUID } from 'node:crypto';
import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';

/** The locks `<name>a`, `<name>b` and so on, one for each letter. */
function lockers(fixture) {
  const key = (letter) => fixture.name + letter;
  return {
    key,
    lockOf: (client, letter) => client.getLock(key(letter)),
    multiOf: (client, letters) =>
      client.getMultiLock(...[...letters].map((letter) => client.getLock(key(letter)))),
    taken: async () =>
      (await fixture.keys())
        .filter((each) => each.startsWith(fixture.name))
        .map((each) => each.slice(fixture.name.length))
        .sort()
        .join(''),
    holdElsewhere: (letter, client = fixture.client()) =>
      client.thread(() => client.getLock(key(letter)).lock()).then((hold) => hold),
  };
}

for (const topology of ['single', 'cluster']) {
  describe(`multi-lock on ${topology}`, () => {
    const fixture = useRedis(topology);
    const { key, multiOf, taken, holdElsewhere } = lockers(fixture);

    it('takes all members, whatever their slots, and frees them all', async () => {
      const slots = new Set();
      const multi = multiOf(fixture.client(), 'abc');
      expect(await multi.tryLock()).to.equal(true);
      expect(await taken()).to.equal('abc');
      if (topology === 'cluster') {
        for (const letter of 'abc') slots.add(await fixture.redis.cluster('KEYSLOT', key(letter)));
        expect(slots.size).to.equal(3);
      }
      await multi.unlock();
      expect(await taken()).to.equal('');
    });

    it('takes none if one member is busy', async () => {
      await holdElsewhere('b');
      const multi = multiOf(fixture.client(), 'abc');
      expect(await multi.tryLock()).to.equal(false);
      expect(await taken()).to.equal('b');
      await failsWith('LOCK_TIMEOUT', multi.lock({ wait: 50 }));
      expect(await taken()).to.equal('b');
    });

    it('does not deadlock when A+B races B+A, nested or not', async () => {
      const [one, two, three] = [fixture.client(), fixture.client(), fixture.client()];
      const nested = three.getMultiLock(multiOf(three, 'cb'), multiOf(three, 'ba'));
      let count = 0;
      const work = async (multi) => {
        for (let round = 0; round < 15; round++) {
          await multi.withLock(async () => {
            const seen = count;
            await sleep(1);
            count = seen + 1;
          });
        }
      };
      await Promise.all(
        [multiOf(one, 'ab'), multiOf(two, 'ba'), multiOf(two, 'ab'), nested].map(work),
      );
      expect(count).to.equal(60);
      expect(await taken()).to.equal('');
    });
  });
}

describe('multi-lock', () => {
  const fixture = useRedis();
  const other = useRedis();
  const { key, lockOf, multiOf, taken, holdElsewhere } = lockers(fixture);

  describe('waiting', () => {
    it('has one deadline for all members', async () => {
      // Each member comes free within the wait of the one before, but the last not within the call's.
      const client = fixture.client();
      const [a, b] = [await holdElsewhere('a'), await holdElsewhere('b')];
      const result = multiOf(client, 'ab').tryLock(1000);
      await sleep(700);
      await a.release();
      await Promise.race([result, sleep(900)]);
      await b.release();
      expect(await result).to.equal(false);
    });

    it('orders members by their full key, prefix included', async () => {
      const early = fixture.client({ keyPrefix: '1:' });
      const late = fixture.client({ keyPrefix: '2:' });
      const asked = [];
      for (const client of [early, late]) client.on('acquiring', ({ name }) => asked.push(name));
      await late.getMultiLock(lockOf(late, 'a'), lockOf(early, 'z')).withLock(() => undefined);
      expect(asked).to.deep.equal([key('z'), key('a')]);
    });

    it('keeps a fixed lease alive while it waits, then gives all the full lease', async () => {
      const client = fixture.client();
      const lost = [];
      client.on('lost', (event) => lost.push(event));
      const b = await holdElsewhere('b');
      const granted = multiOf(client, 'ab').lock(1200);
      const [owner] = await until(
        async () => (await taken()) === 'ab' && fixture.redis.hkeys(key('a')),
      );
      await sleep(1500);
      const releasedAt = performance.now();
      await b.release();
      const hold = await granted;
      const ttl = await fixture.redis.pttl(key('a'));
      expect(ttl).to.be.within(1200 - (performance.now() - releasedAt) - 2, 1200);
      expect(hold.owner).to.equal(owner);
      expect(lost).to.deep.equal([]);
      expect((await aborted(hold.signal)).code).to.equal('LOCK_LOST');
      await until(async () => (await taken()) === '');
    });

    it('starts over if a member is lost while a later one is awaited', async () => {
      const b = await holdElsewhere('b');
      const granted = multiOf(fixture.client({ watchdogTimeout: 1000 }), 'ab').lock();
      await fixture.untilSubscribed();
      await fixture.redis.del(key('a'));
      await until(async () => (await taken()) === 'ab');
      await b.release();
      const hold = await granted;
      expect(await fixture.redis.hkeys(key('a'))).to.deep.equal([hold.owner]);
      expect(hold.isValid).to.equal(true);
    });

    describe('that has given way to Java', () => {
      /** Resolves as the client's first call gives back `a`, because Java has `b`. */
      async function giveWay(client) {
        await fixture.redis.hset(key('b'), `${randomUUID()}:1`, 1);
        await fixture.redis.pexpire(key('b'), 30_000);
        const first = multiOf(client, 'ab').withLock(() => {});
        await new Promise((resolve) => client.once('released', resolve));
        return { first };
      }

      it("starts its next call from Java's member too", async () => {
        const client = fixture.client();
        const { first } = await giveWay(client);
        const asked = [];
        client.on('acquiring', ({ name }) => asked.push(name));
        const second = multiOf(client, 'ab').withLock(() => {});
        expect(asked).to.deep.equal([key('b')]);
        await client.getLock(key('b')).forceUnlock();
        await Promise.all([first, second]);
      });

      it('keeps the usual order for a single attempt, and once no such call waits', async () => {
        const client = fixture.client();
        const { first } = await giveWay(client);
        const asked = [];
        client.on('acquiring', ({ name }) => asked.push(name));
        expect(await multiOf(client, 'ab').tryLock()).to.equal(false);
        expect(asked).to.deep.equal([key('a'), key('b')]);
        await client.getLock(key('b')).forceUnlock();
        await first;
        asked.length = 0;
        await multiOf(client, 'ab').withLock(() => {});
        expect(asked).to.deep.equal([key('a'), key('b')]);
      });

      it('goes back to the usual order for a client that keeps it', async () => {
        const [client, other] = [fixture.client(), fixture.client()];
        const { first } = await giveWay(client);
        const served = [];
        const later = [1, 2, 3].map((each) =>
          multiOf(client, 'ab').withLock(() => served.push(each)),
        );
        await other.getLock(key('a')).withLock(async () => {
          const hasB = new Promise((resolve) => client.once('acquired', resolve));
          await client.getLock(key('b')).forceUnlock();
          await hasB;
          await other.getLock(key('b')).withLock(() => {}, { wait: 5_000 });
        });
        await Promise.all([first, ...later]);
        expect(served).to.deep.equal([1, 2, 3]);
      });
    });

    it('rolls back on abort, and leaves no listener', async () => {
      await holdElsewhere('b');
      const controller = new AbortController();
      const multi = multiOf(fixture.client(), 'ab');
      const result = multi.lock({ signal: controller.signal }).catch((error) => error);
      await fixture.untilSubscribed();
      controller.abort('enough');
      expect(await result).to.equal('enough');
      expect(await multi.lock({ signal: controller.signal }).catch((error) => error)).to.equal(
        'enough',
      );
      expect(getEventListeners(controller.signal, 'abort')).to.deep.equal([]);
      await until(async () => (await taken()) === 'b' && (await fixture.channels()).length === 0);
    });

    for (const letter of 'ab') {
      it(`gives back member ${letter} if its acquired event aborts the call`, async () => {
        const client = fixture.client();
        const controller = new AbortController();
        client.on('acquired', ({ name }) => name === key(letter) && controller.abort('enough'));
        const result = multiOf(client, 'ab').lock({ signal: controller.signal });
        expect(await result.catch((error) => error)).to.equal('enough');
        await until(async () => (await taken()) === '');
      });
    }

    it('honours minHold when granted, but not in a roll-back', async () => {
      const b = await holdElsewhere('b');
      const multi = multiOf(fixture.client(), 'ab');
      expect(await multi.tryLock({ minHold: 60_000 })).to.equal(false);
      expect(await taken()).to.equal('b');
      await b.release();
      const ttls = () => Promise.all([...'ab'].map((letter) => fixture.redis.pttl(key(letter))));
      const during = await multi.withLock(ttls, { minHold: 60_000 });
      for (const ttl of [...during, ...(await ttls())]) expect(ttl).to.be.within(40_000, 60_000);
    });

    it('rolls back when a member fails', async () => {
      await fixture.redis.set(key('b'), 'data');
      await failsWith('KEY_CONFLICT', multiOf(fixture.client(), 'ab').lock());
      expect(await taken()).to.equal('b');
    });

    it('reports an outage of one server, and holds nothing afterwards', async () => {
      const client = fixture.client({ responseTimeout: 1000 });
      const remote = await other.faultyClient({ responseTimeout: 300 });
      remote.proxy.silence();
      const multi = client.getMultiLock(lockOf(client, 'a'), lockOf(remote.client, 'b'));
      await failsWith('REDIS_UNAVAILABLE', multi.tryLock(100));
      expect(await taken()).to.equal('');
      remote.proxy.restore();
      expect(await multi.tryLock(10_000)).to.equal(true);
    });

    it('does not add a silent roll-back to the time that a call may take', async () => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1000 });
      const released = [];
      client.on('released', (event) => released.push(event));
      client.once('acquired', () => proxy.silence());
      await failsWith('REDIS_UNAVAILABLE', multiOf(client, 'ab').tryLock());
      expect(released, 'the roll-back has yet to time out').to.deep.equal([]);
      proxy.restore();
      await until(async () => (await taken()) === '');
    });

    it('is rejected when the client of any member closes', async () => {
      await holdElsewhere('b');
      const [first, second] = [fixture.client(), fixture.client()];
      const multi = second.getMultiLock(lockOf(first, 'a'), lockOf(second, 'b'));
      const rejected = failsWith('CLIENT_CLOSED', multi.lock());
      await fixture.untilSubscribed();
      await first.close({ drain: 60_000 });
      await rejected;
      await failsWith('CLIENT_CLOSED', multi.tryLock());
      expect(await taken()).to.equal('b');
    });
  });

  describe('holding', () => {
    it('spans servers, even under one name', async () => {
      const [here, there] = [fixture.client(), other.client()];
      const exists = () => Promise.all([fixture, other].map(({ redis }) => redis.exists(key('a'))));
      const multi = here.getMultiLock(lockOf(here, 'a'), lockOf(there, 'a'));
      expect(await multi.withLock(exists)).to.deep.equal([1, 1]);
      expect(await exists()).to.deep.equal([0, 0]);
    });

    it('takes a repeated member once, and keeps its fencing token', async () => {
      const client = fixture.client();
      const [once, fenced] = [client.getNonReentrantLock(key('a')), client.getFencedLock(key('a'))];
      await client.getMultiLock(once, fenced, once).withLock(async () => {
        expect(await fenced.getHoldCount()).to.equal(1);
        expect(fenced.hold.token).to.equal(await fenced.getToken());
      });
    });

    it('lets its thread re-enter the group and the members, and nobody else', async () => {
      const client = fixture.client();
      await multiOf(client, 'ab').lock();
      await multiOf(client, 'ba').lock();
      expect(await lockOf(client, 'b').withLock(() => lockOf(client, 'b').getHoldCount())).to.equal(
        3,
      );
      expect(await client.thread(() => multiOf(client, 'ab').tryLock())).to.equal(false);
      await multiOf(client, 'ab').unlock();
      expect(await lockOf(client, 'a').getHoldCount()).to.equal(1);
      await multiOf(client, 'ab').unlock();
      expect(await taken()).to.equal('');
      await failsWith('LOCK_NOT_HELD', multiOf(client, 'ab').unlock());
    });

    it("unlocks a helper's level, not that of the withLock around it", async () => {
      const client = fixture.client();
      const multi = multiOf(client, 'ab');
      const take = async () => void (await multi.lock());
      await client.thread(() =>
        multi.withLock(async (hold) => {
          await take();
          await multi.unlock();
          expect(hold.isValid).to.equal(true);
        }),
      );
      expect(await taken()).to.equal('');
    });

    it('is lost with any member, and frees the others at its unlock', async () => {
      const multi = multiOf(fixture.client({ watchdogTimeout: 1000 }), 'abc');
      const hold = await multi.lock();
      await fixture.redis.del(key('b'));
      expect(await aborted(hold.signal)).to.include({ code: 'LOCK_LOST', lockName: key('b') });
      expect(hold.isValid).to.equal(false);
      await failsWith('LOCK_LOST', multi.tryLock());
      await failsWith('LOCK_LOST', hold.extend(1000));
      await failsWith('LOCK_LOST', multi.unlock());
      expect(await taken()).to.equal('');
    });

    it('reports a loss that only its release finds', async () => {
      const multi = multiOf(fixture.client(), 'ab');
      await failsWith(
        'LOCK_LOST',
        multi.withLock(() => fixture.redis.del(key('a'))),
      );
      expect(await taken()).to.equal('');
    });

    it('is lost if a member is unlocked on its own', async () => {
      const client = fixture.client();
      await failsWith(
        'LOCK_LOST',
        multiOf(client, 'ab').withLock(() => lockOf(client, 'a').unlock()),
      );
      expect(await taken()).to.equal('');
    });

    it('never wins a lapsed member afresh under withLock, but does after a bare lease', async () => {
      const client = fixture.client();
      const multi = multiOf(client, 'ab');
      const outlast = async ({ signal }) => {
        await aborted(signal);
        await until(async () => (await taken()) === '');
      };
      const nested = async (hold) => {
        await outlast(hold);
        await failsWith('LOCK_LOST', lockOf(client, 'a').tryLock());
        await failsWith('LOCK_LOST', multi.tryLock());
      };
      await failsWith('LOCK_LOST', multi.withLock(nested, { lease: 300 }));
      await outlast(await multi.lock(300));
      expect(await multi.tryLock()).to.equal(true);
    });

    it('extends every member', async () => {
      const hold = await multiOf(fixture.client(), 'ab').lock(5000);
      await hold.extend(60_000);
      for (const letter of 'ab') expect(await fixture.redis.pttl(key(letter))).to.be.above(5000);
      await failsWith('INVALID_ARGUMENT', hold.extend(NaN));
      await hold.release();
      await hold.release();
      await failsWith('LOCK_NOT_HELD', hold.extend(1000));
      expect(hold.signal.aborted).to.equal(false);
    });

    it('may re-enter while its client drains, and is lost when that closes', async () => {
      const client = fixture.client();
      const multi = multiOf(client, 'ab');
      const hold = await multi.lock();
      const closed = client.close({ drain: 1000, release: true });
      expect(await multi.withLock(() => 'inside')).to.equal('inside');
      await closed;
      expect(hold.signal.reason.code).to.equal('LOCK_LOST');
      expect(await taken()).to.equal('');
    });
  });

  it('tells two clients of one server apart by the db that they have selected', async () => {
    const [first, second] = [fixture.connect(), fixture.connect()];
    await second.select(3);
    const clients = [first, second].map((redis) => fixture.client({ redis }));
    await clients[0].getMultiLock(...clients.map((each) => each.getLock(fixture.name))).lock();
    expect([await first.exists(fixture.name), await second.exists(fixture.name)]).to.eql([1, 1]);
  });

  it('refuses bad members', async () => {
    const client = fixture.client();
    const a = lockOf(client, 'a');
    const pair = client.getReadWriteLock(a.name);
    const cases = [
      [[], 'at least one lock'],
      [[a, 'b'], 'locks[1]'],
      [[[a]], 'locks[0]'],
      [[a, client.getSemaphore('b')], 'locks[1]'],
      [[a, client.getTokenLock(a.name)], 'both a string and a hash'],
      [[client.getRedLock(client.getTokenLock(a.name)), pair.readLock()], 'a string and a hash'],
      [[a, lockOf(fixture.client(), 'a')], 'two clients'],
      [[a, pair.readLock()], 'read-write lock'],
      [[pair.writeLock(), a], 'read-write lock'],
    ];
    for (const [locks, words] of cases) {
      const error = await failsWith('INVALID_ARGUMENT', () => client.getMultiLock(...locks));
      expect(error.message).to.include(words);
    }
    await failsWith('INVALID_ARGUMENT', client.getMultiLock(a).tryLock('5'));
  });
});

describe('multi-lock on a slow link', () => {
  const fixture = useRedis();
  const { multiOf, holdElsewhere } = lockers(fixture);

  it('keeps a fixed lease alive with an answer that takes over a third of it', async () => {
    const { client, proxy } = await fixture.faultyClient();
    const failures = [];
    client.on('renewalFailed', (event) => failures.push(event));
    const blocker = await holdElsewhere('b');
    const delayed = new Promise((resolve) => {
      proxy.onRequest = (text, link) => {
        if (!text.includes('renew')) return;
        proxy.onRequest = undefined;
        link.replies.hold();
        resolve(sleep(1_100).then(() => link.replies.resume()));
      };
    });
    const granted = multiOf(client, 'ab').tryLock(20_000, 3_000);
    await delayed;
    await blocker.release();
    expect(await granted).to.equal(true);
    expect(failures).to.deep.equal([]);
  });
});

describe('a multi-lock whose first member could not be renewed during the wait', () => {
  const fixture = useRedis();
  const { key, lockOf, holdElsewhere } = lockers(fixture);

  for (const [title, wrap] of Object.entries({
    'a lock': (_, lock) => lock,
    'a RedLock': (client, lock) => client.getRedLock(lock),
  })) {
    it(`renews ${title} before the code starts`, async () => {
      const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 6_000 });
      const rival = await holdElsewhere('b');
      const multi = client.getMultiLock(
        wrap(client, lockOf(client, 'a')),
        lockOf(fixture.client(), 'b'),
      );
      const leaseAtStart = multi.withLock(() => fixture.redis.pttl(key('a')));
      await until(() => client.stats().held === 1);
      proxy.goDown();
      await until(async () => (await fixture.redis.pttl(key('a'))) < 3_500);
      await rival.release();
      await until(() => fixture.redis.exists(key('b')));
      await sleep(50);
      proxy.restore();
      expect(await leaseAtStart).to.be.above(3_500);
    });
  }
});
