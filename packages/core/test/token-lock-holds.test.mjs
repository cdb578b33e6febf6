import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { untilOnRecord } from './long/support.mjs';
import { aborted, blockFor, failsWith, namesOf, useRedis } from './support/fixture.mjs';
import { expectEveryKeyToExpire, holdApart } from './support/holds.mjs';
import { useReplica } from './support/replica.mjs';

const lease = 600_000;

/** Starts a `withLock` in a thread of its own, and gives its hold. Releasing that frees the lock. */
const holdOf = (client, lock, options) =>
  new Promise((resolve, reject) => {
    const work = (hold) => new Promise(() => resolve(hold));
    client.thread(() => lock.withLock(work, options)).catch(reject);
  });

describe('a token lock that a thread holds', () => {
  const t = useRedis();
  const tokenLock = (client = t.client()) => client.getTokenLock(t.name);
  const hold = (client = t.client(), options = {}) => holdOf(client, tokenLock(client), options);
  const setNx = (value = 'theirs') => t.redis.set(t.name, value, 'PX', lease, 'NX');

  it('stores an owner of its own for each hold, and excludes SET NX PX both ways', async () => {
    const lock = tokenLock();
    const stored = async ({ owner }) => {
      expect(await setNx()).to.equal(null);
      expect(await t.redis.get(t.name)).to.equal(owner);
      await expectEveryKeyToExpire(t);
      return owner;
    };
    expect(await lock.withLock(stored)).to.not.equal((await lock.tryWithLock(stored)).value);
    await until(async () => (await t.keys()).length === 0);
    expect(await setNx()).to.equal('OK');
    expect(await lock.tryWithLock(() => 'ran')).to.deep.equal({ ran: false });
    await failsWith(
      'LOCK_TIMEOUT',
      lock.withLock(() => 'ran', { wait: 30 }),
    );
    const waiting = lock.withLock(() => 'ran');
    await t.untilSubscribed();
    await t.redis.del(t.name);
    expect(await waiting).to.equal('ran');
  });

  it('excludes the calls that give a token, which never re-enter', async () => {
    const lock = tokenLock();
    expect(await lock.withLock(() => lock.tryLock(20, lease))).to.equal(null);
    await lock.lock(lease);
    expect(await lock.tryWithLock(() => 'ran')).to.deep.equal({ ran: false });
  });

  it('takes neither prefix with prefix: false, and is one lock under both spellings', async () => {
    const client = t.client({ keyPrefix: 'ours:', redis: t.connect({ keyPrefix: 'theirs:' }) });
    const exact = client.getTokenLock(t.name, { prefix: false });
    const token = await exact.lock(lease);
    expect(await t.redis.get(t.name)).to.equal(token);
    await tokenLock(client).withLock(async ({ owner }) => {
      const key = `theirs:ours:${t.name}`;
      expect(await t.redis.get(key)).to.equal(owner);
      const inner = client.getTokenLock(key, { prefix: false });
      expect(await inner.withLock((again) => again.owner, { wait: 0 })).to.equal(owner);
      expect(await exact.tryWithLock(() => 'ran')).to.deep.equal({ ran: false });
    });
    expect(await exact.unlock(token)).to.equal(true);
  });

  it('is re-entered by what its holder awaits, and by nothing else', async () => {
    const client = t.client();
    const lock = tokenLock(client);
    await lock.withLock(async (outer) => {
      expect(lock.hold).to.equal(outer);
      expect(await lock.withLock(({ owner }) => owner)).to.equal(outer.owner);
      const apart = (options) => client.thread(() => lock.tryWithLock(() => 1, options));
      expect((await apart()).ran).to.equal(false);
      expect((await apart({ hold: outer })).ran).to.equal(true);
      expect(await t.redis.get(t.name)).to.equal(outer.owner);
    });
    expect(lock.hold).to.equal(undefined);
    expect(await t.redis.exists(t.name)).to.equal(0);
  });

  it('is kept through a blocked event loop, and is still known to inspection', async () => {
    const client = t.client({ watchdogTimeout: 1_500 });
    await tokenLock(client).withLock(async (held) => {
      blockFor(3_200);
      expect(held.isValid).to.equal(true);
      expect((await client.inspect(t.name)).owners[0].id).to.equal(held.owner);
    });
  });

  it('hears at once that its key has been replaced, and leaves the new one alone', async () => {
    const held = await hold(t.client({ watchdogTimeout: lease }));
    const { signal } = held;
    await until(async () => /tracking_total_keys:[1-9]/.test(await t.redis.info('stats')));
    expect(signal.aborted).to.equal(false);
    await t.redis.set(t.name, 'theirs', 'PX', 60_000);
    expect((await aborted(signal)).code).to.equal('LOCK_LOST');
    await failsWith('LOCK_LOST', held.release());
    expect(await t.redis.get(t.name)).to.equal('theirs');
  });

  it('hears of an unlock by its owner where Redis cannot track keys', async () => {
    const held = await hold(await t.clientWithout('client', { watchdogTimeout: lease }));
    const { signal } = held;
    await t.untilSubscribed();
    expect(await tokenLock().unlock(held.owner)).to.equal(true);
    expect((await aborted(signal)).code).to.equal('LOCK_LOST');
  });

  for (const [what, replace] of Object.entries({
    "another's lock": () => t.redis.set(t.name, 'theirs', 'PX', 60_000),
    'a string with no TTL': () => t.redis.set(t.name, 'precious'),
    'a hash': () => t.redis.multi().del(t.name).hset(t.name, 'a', 'precious').exec(),
  })) {
    it(`neither renews nor frees ${what} that has taken its place`, async () => {
      for (const act of [(held) => held.extend(lease), (held) => held.release()]) {
        await t.redis.del(t.name);
        const held = await hold();
        await replace();
        await failsWith('LOCK_LOST', act(held));
        expect(await t.redis.pttl(t.name)).to.be.within(-1, 60_000);
      }
    });
  }

  it('raises events, and shows in stats, inspect and list with its waiters', async () => {
    const client = t.client({ watchdogTimeout: 1_500 });
    const events = [];
    for (const event of ['acquiring', 'acquired', 'released'])
      client.on(event, ({ kind, name }) => events.push(`${event} ${kind} ${name}`));
    const held = await hold(client, { note: 'export' });
    const rival = t.client();
    const waiting = hold(rival);
    expect(client.stats()).to.include({ held: 1, waiting: 0 });
    expect(rival.stats()).to.include({ held: 0, waiting: 1 });
    const owner = await untilOnRecord(rival, t.name);
    expect(owner).to.include({ id: held.owner, note: 'export' });
    expect(owner.process.pid).to.equal(process.pid);
    await until(async () => (await client.inspect(t.name)).waiters.processes[0]?.count === 1);
    expect(await client.inspect(t.name)).to.include({ kind: 'token' });
    expect(await namesOf(client.list(`${t.name}*`))).to.deep.equal([t.name]);
    await held.release();
    await waiting;
    expect(events).to.deep.equal(
      ['acquiring', 'acquired', 'released'].map((event) => `${event} token ${t.name}`),
    );
  });

  it("names a thread that is in the way of a wait, and never a bearer's token", async () => {
    const timeOut = () =>
      failsWith(
        'LOCK_TIMEOUT',
        tokenLock().withLock(() => 1, { wait: 20 }),
      );
    const held = await hold(t.client(), { note: 'export' });
    await untilOnRecord(t.client(), t.name);
    // The error waits only briefly for the names.
    await until(async () => (await timeOut()).message.includes('with the note "export"'));
    await held.release();
    await tokenLock().lock(lease, { token: 'job:secret' });
    expect((await timeOut()).message).to.not.include('secret');
  });

  it('is seen in a deadlock', async () => {
    const client = t.client({ onDeadlock: 'reject' });
    const locks = [tokenLock(client), client.getLock(`${t.name}other`)];
    const cross = ([first, second]) =>
      first.withLock(async () => {
        await until(() => client.stats().held === 2);
        return second.withLock(() => 'granted');
      });
    const flows = [locks, locks.toReversed()].map((each) => cross(each).catch(({ code }) => code));
    expect(await Promise.all(flows)).to.have.members(['DEADLOCK', 'granted']);
  });

  it('stays taken for its minHold, under a token that its holder cannot extend', async () => {
    const client = t.client();
    const lock = tokenLock(client);
    const owner = await lock.withLock((held) => held.owner, { minHold: 60_000 });
    expect(await setNx()).to.equal(null);
    expect(await lock.extend(owner, lease)).to.equal(false);
    expect(await t.redis.pttl(t.name)).to.be.within(1, 60_000);
    expect((await client.inspect(t.name)).owners[0]).to.include({ id: owner, released: true });
  });

  it('is ended by its maxHold', async () => {
    const { signal } = await hold(t.client({ watchdogTimeout: lease }), { maxHold: 100 });
    expect((await aborted(signal)).message).to.include('maxHold');
    await until(setNx);
  });

  it('counts both sorts of call for maxWaiters', async () => {
    await setNx();
    const lock = tokenLock();
    const waiting = [lock.withLock(() => 'ran'), lock.lock(50, { maxWaiters: 2, token: 'mine' })];
    await failsWith('TOO_MANY_WAITERS', lock.tryLock(1_000, lease, { maxWaiters: 2 }));
    await failsWith(
      'TOO_MANY_WAITERS',
      lock.withLock(() => 'ran', { maxWaiters: 2 }),
    );
    await t.redis.del(t.name);
    expect(await Promise.all(waiting)).to.deep.equal(['ran', 'mine']);
  });

  it('refuses bad options, tickets and hand-offs by name', async () => {
    const client = t.client();
    const lock = tokenLock(client);
    for (const [words, call] of Object.entries({
      'prefix must be': () => client.getTokenLock('a', { prefix: 'app:' }),
      keyPrefix: () => client.getTokenLock('a', { keyPrefix: false }),
      maxWaiters: () => lock.lock(lease, { maxWaiters: 0 }),
      'no tickets': () => lock.withLock(() => 1, { ticket: 'any' }),
      'pass on the token': () => lock.withLock((held) => held.handOff(lease)),
    })) {
      expect((await failsWith('INVALID_ARGUMENT', call)).message).to.include(words);
    }
    expect(['a', 'b'].map(client.getTokenLock, client)).to.have.length(2);
  });

  describe('beside clients that poll', () => {
    const redisTime = async () => {
      const [seconds, microseconds] = await t.redis.time();
      return seconds * 1_000 + Math.floor(microseconds / 1_000);
    };

    it('is left free after a busy period for longer than redlock sleeps', async () => {
      const client = t.client();
      const held = await hold(client);
      const waiting = [hold(client), hold()].map((next) => next.then(redisTime));
      await sleep(1_300);
      const releasedAt = await redisTime();
      await held.release();
      expect((await Promise.race(waiting)) - releasedAt).to.be.above(300);
    });

    it('is left free as well when the busy period was one of short holds', async () => {
      const lock = tokenLock();
      const isOnOffer = async () => {
        const usage = await t.redis.get(`leasehold_usage:{${t.name}}`);
        return Number(usage.split(' ')[3]) > 0;
      };
      await until(() => lock.withLock(() => sleep(100)).then(isOnOffer));
    });

    it('is still given to a single attempt then', async () => {
      const lock = tokenLock();
      await lock.withLock(() => sleep(1_300));
      expect((await lock.tryWithLock(() => 1)).ran).to.equal(true);
    });

    it('is given to a caller whose wait ends while it is being refused for that', async () => {
      const { client, proxy } = await t.faultyClient();
      const lock = tokenLock(client);
      await lock.withLock(() => sleep(1_300));
      for (const link of proxy.links) link.replies.hold();
      const attempt = lock.tryWithLock(() => 1, { wait: 20 });
      await sleep(50);
      proxy.restore();
      expect((await attempt).ran).to.equal(true);
    });

    it("keeps that caller's deadline if Redis then falls silent", async () => {
      const { client, proxy } = await t.faultyClient({ responseTimeout: 1_000 });
      const lock = tokenLock(client);
      await lock.withLock(() => sleep(1_300));
      let attempts = 0;
      proxy.onRequest = (text, link) => {
        if (!text.includes('acquireHold')) return;
        link.replies.hold();
        if (++attempts === 1) setTimeout(() => link.replies.resume(), 400);
      };
      const { message } = await failsWith(
        'REDIS_UNAVAILABLE',
        lock.tryWithLock(() => 1, { wait: 20 }),
      );
      expect(message).to.include("of the wait's end");
    });
  });

  describe('in a group', () => {
    const bridge = (client) => client.getMultiLock(tokenLock(client), client.getLock(`${t.name}z`));

    it('is re-entered through the group and on its own', async () => {
      const client = t.client();
      const nested = () => bridge(client).withLock(() => tokenLock(client).withLock(() => 'ran'));
      expect(await bridge(client).withLock(nested)).to.equal('ran');
      expect(await tokenLock(client).withLock(nested)).to.equal('ran');
      expect(await t.redis.exists(t.name, `${t.name}z`)).to.equal(0);
    });

    it('is taken last, whatever its name, and the others are given back', async () => {
      const client = t.client();
      await setNx();
      const controller = new AbortController();
      const waiting = bridge(client).lock({ signal: controller.signal });
      await until(() => t.redis.exists(`${t.name}z`));
      controller.abort('gave up');
      expect(await waiting.catch((reason) => reason)).to.equal('gave up');
      await until(async () => (await t.redis.exists(`${t.name}z`)) === 0);
      expect(await t.redis.get(t.name)).to.equal('theirs');
    });

    it('ends the hold of the group when Redis no longer has it', async () => {
      const group = bridge(t.client());
      const held = await group.lock();
      expect(await group.isHeldByCurrentThread()).to.equal(true);
      await t.redis.set(t.name, 'theirs', 'PX', lease);
      expect(await group.isHeldByCurrentThread()).to.equal(false);
      expect(held.signal.aborted).to.equal(true);
    });

    it("lets a member's holder pass the calls that queue for a RedLock", async () => {
      const client = t.client();
      const red = client.getRedLock(tokenLock(client));
      const [stranger] = await tokenLock(client).withLock(async () => {
        const queued = holdApart(client, red);
        await red.withLock(() => 'ran');
        return [queued];
      });
      expect((await stranger).isValid).to.equal(true);
    });
  });
});

describe('a token lock on a primary with a replica', () => {
  const t = useRedis();
  const pair = useReplica(t);

  it('starts no work before the replica has the key', async () => {
    const lock = t.client({ responseTimeout: 40_000 }).getTokenLock(t.name);
    await lock.withLock(() => 'connects');
    await pair.freezeReplica();
    let hasRun = false;
    const done = lock.withLock(async ({ owner }) => {
      hasRun = true;
      expect(await pair.replica.call('get', t.name)).to.equal(owner);
    });
    await pair.untilWaitingForReplica();
    expect(hasRun).to.equal(false);
    pair.thaw();
    await done;
  });
});
