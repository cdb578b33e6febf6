import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { TimeUnit } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import {
  applicationData,
  delayFirstCopy,
  fillRedis,
  overhear,
  promptly,
  untilAsleep,
  withRepliesHeld,
  withReplyLost,
} from './support/helpers.mjs';

const MINUTE = 60_000;
const RENEWING = { watchdogTimeout: 1_500 };
const NEVER = '922337203685477';

describe('the permit-expirable semaphore', () => {
  const t = useRedis();
  const open = (client = t.client()) => client.getPermitExpirableSemaphore(t.name);
  const held = () => `{${t.name}}:timeout`;
  const channel = () => `redisson_sc:{${t.name}}`;
  const bytes = (id) => Buffer.from(id, 'hex');
  const free = async () => Number(await t.redis.get(t.name));
  const expiryOf = async (id) => Number(await t.redis.zscore(held(), bytes(id)));
  const helper = (file) => new URL(`support/${file}.mjs`, import.meta.url);

  async function withPermits(permits, client) {
    const semaphore = open(client);
    expect(await semaphore.trySetPermits(permits)).to.equal(true);
    return semaphore;
  }

  async function untilRenewed(id) {
    const before = await expiryOf(id);
    await until(async () => (await expiryOf(id)) > before);
  }

  function recordLosses(client) {
    const losses = [];
    client.on('lost', ({ owner }) => losses.push(owner));
    return losses;
  }

  describe('waiting', () => {
    it('keeps the limit when many tasks share its objects', async () => {
      const semaphores = [await withPermits(3), open()];
      let inside = 0;
      let most = 0;
      const work = async () => {
        most = Math.max(most, ++inside);
        await t.redis.ping();
        await nextTurn();
        inside--;
      };
      await Promise.all(Array.from({ length: 200 }, (_, n) => semaphores[n % 2].withPermit(work)));
      expect(most).to.be.within(2, 3);
      expect(await free()).to.equal(3);
      await until(async () => (await t.keys()).length === 1);
      await until(async () => (await t.channels()).length === 0);
    });

    it('lets all who fit proceed after one release, past a waiter that does not', async () => {
      const [here, there] = [await withPermits(20), open()];
      const all = await open().acquire({ permits: 20, lease: MINUTE });
      const giveUp = new AbortController();
      const tooLarge = here.acquire({ permits: 50, signal: giveUp.signal }).catch((why) => why);
      const fitting = [1, 2, 1, 3, 1, 2].flatMap((permits) =>
        [here, there].map((semaphore) => semaphore.acquire({ permits })),
      );
      await untilAsleep(t);
      await there.release(all);
      expect(new Set((await promptly(Promise.all(fitting))).flat()).size).to.equal(20);
      giveUp.abort('enough');
      expect(await tooLarge).to.equal('enough');
    });

    for (const method of ['trySetPermits', 'setPermits', 'addPermits']) {
      it(`wakes waiters on ${method}`, async () => {
        const waiting = open().acquire();
        await untilAsleep(t);
        await open()[method](3);
        await promptly(waiting);
        expect(await free()).to.equal(2);
      });
    }

    it('wakes a waiter at the new end of a lease that was cut short', async () => {
      const semaphore = await withPermits(1);
      const id = await semaphore.acquire(MINUTE);
      const waiting = open().acquire();
      await untilAsleep(t);
      await open().updateLeaseTime(id, 100);
      await promptly(waiting);
      await failsWith('LOCK_NOT_HELD', semaphore.release(id));
      expect(await free()).to.equal(0);
    });

    it('reads the wait and the lease from each form of call', async () => {
      const semaphore = await withPermits(7);
      for (const [lease, method, ...args] of [
        [30_000, 'acquire'],
        [MINUTE, 'acquire', MINUTE],
        [2 * MINUTE, 'acquire', 2, TimeUnit.MINUTES],
        [MINUTE, 'acquire', { lease: MINUTE }],
        [30_000, 'tryAcquire', 5, TimeUnit.MINUTES],
        [2 * MINUTE, 'tryAcquire', 1, 2, TimeUnit.MINUTES],
        [MINUTE, 'tryAcquire', { lease: MINUTE }],
      ]) {
        const id = await semaphore[method](...args);
        expect(await semaphore.getLeaseTime(id)).to.be.within(lease - 10_000, lease);
      }
      const start = performance.now();
      expect(await semaphore.tryAcquire(0.06, TimeUnit.SECONDS)).to.equal(null);
      expect(performance.now() - start).to.be.at.least(55);
      expect(await semaphore.tryAcquire()).to.equal(null);
      await failsWith('LOCK_TIMEOUT', semaphore.acquire({ wait: 20 }));
      await failsWith('LOCK_TIMEOUT', semaphore.withPermit(expect.fail, { wait: 20 }));
    });
  });

  describe('under the watchdog', () => {
    it('renews what is left of a call, and revives nothing', async () => {
      const client = t.client(RENEWING);
      const losses = recordLosses(client);
      const semaphore = await withPermits(5, client);
      const [here, elsewhere, expired, fixed, kept] = await semaphore.acquire({ permits: 5 });
      await open(client).release(here);
      await open().release(elsewhere);
      await t.redis.zadd(held(), 1, bytes(expired));
      await semaphore.updateLeaseTime(fixed, 1_400);
      const fixedExpiry = await expiryOf(fixed);
      await untilRenewed(kept);
      expect(await expiryOf(fixed)).to.equal(fixedExpiry);
      expect([await free(), await t.redis.zcard(held())]).to.deep.equal([3, 2]);
      expect(losses).to.deep.equal([]);
    });

    it('stops renewing a permit that is given a lease here', async () => {
      const semaphore = await withPermits(2, t.client(RENEWING));
      const [id, witness] = await Promise.all([semaphore.acquire(), semaphore.acquire()]);
      expect(await semaphore.updateLeaseTime(id, 1.4, TimeUnit.SECONDS)).to.equal(true);
      const expiry = await expiryOf(id);
      await untilRenewed(witness);
      expect(await expiryOf(id)).to.equal(expiry);
    });

    it('never shortens a lease that was lengthened elsewhere', async () => {
      const semaphore = await withPermits(2, t.client(RENEWING));
      const [id, witness] = await semaphore.acquire({ permits: 2 });
      await open().updateLeaseTime(id, MINUTE);
      await untilRenewed(witness);
      expect(await semaphore.getLeaseTime(id)).to.be.above(MINUTE / 2);
    });

    it("gives a killed process's permit to a waiter", async () => {
      const semaphore = await withPermits(1);
      const child = t.fork(helper('permit-holder'), { factory: 'getPermitExpirableSemaphore' });
      const [{ id }] = await once(child, 'message');
      const waiting = semaphore.acquire();
      await untilRenewed(id);
      child.kill('SIGKILL');
      expect(await promptly(waiting)).not.to.equal(id);
      expect([await expiryOf(id), await free()]).to.deep.equal([0, 0]);
    });

    it('frees its permits on close({ release: true })', async () => {
      const client = t.client();
      const semaphore = await withPermits(3, client);
      await Promise.all([semaphore.acquire(), semaphore.acquire({ permits: 2 })]);
      await client.close({ release: true });
      expect(await free()).to.equal(3);
    });

    it('remembers nothing of permits that have ended, however they did', async () => {
      const child = t.fork(helper('permit-leaks'), {}, { execArgv: ['--no-warnings'] });
      const [holdsInMemory] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
      expect([holdsInMemory, child.exitCode]).to.deep.equal([1, null]);
    });

    it("does not mistake another semaphore's permit for its own", async () => {
      const client = t.client();
      const id = await (await withPermits(1, client)).acquire();
      const other = client.getPermitExpirableSemaphore(`${t.name}other`);
      await failsWith('LOCK_NOT_HELD', other.release(id));
      expect(await free()).to.equal(0);
    });
  });

  describe('withPermit', () => {
    it("passes the permit, returns fn's result or error, and releases", async () => {
      const semaphore = await withPermits(2);
      const inspect = async (permit) => {
        expect(permit).to.include({ name: t.name, id: permit.ids[0], isValid: true });
        await permit.extend(MINUTE);
        expect(await semaphore.getLeaseTime(permit.ids[1])).to.be.above(40_000);
        return permit;
      };
      expect((await semaphore.withPermit(inspect, { permits: 2 })).isValid).to.equal(false);
      const failure = new Error('fn failed');
      const failing = semaphore.withPermit(() => Promise.reject(failure));
      expect(await failing.catch((error) => error)).to.equal(failure);
      expect(await free()).to.equal(2);
    });

    it('does not call fn with a permit whose lease ran out after the grant', async () => {
      const client = t.client();
      const semaphore = await withPermits(1, client);
      const lease = 500;
      client.on('acquired', () => blockFor(lease));
      let calls = 0;
      await failsWith(
        'LOCK_LOST',
        semaphore.withPermit(() => calls++, { lease }),
      );
      expect(calls).to.equal(0);
    });

    it('lets fn release early, by id', async () => {
      const semaphore = await withPermits(2);
      await semaphore.withPermit(({ id }) => semaphore.release(id));
      await semaphore.withPermit(({ id }) => semaphore.release(id), { permits: 2 });
      expect(await free()).to.equal(2);
    });

    it('is lost with any one of its permits, and then frees the others', async () => {
      const semaphore = await withPermits(3, t.client(RENEWING));
      const loseOne = async ({ ids, signal }) => {
        await open().release(ids[1]);
        expect((await aborted(signal)).code).to.equal('LOCK_LOST');
      };
      await failsWith('LOCK_LOST', semaphore.withPermit(loseOne, { permits: 3 }));
      expect(await semaphore.availablePermits()).to.equal(3);
    });

    it('hears first when its own client cuts its lease short', async () => {
      const semaphore = await withPermits(1);
      const cutShort = async (permit) => {
        await semaphore.updateLeaseTime(permit.id, 100);
        await open().acquire();
        expect(permit.isValid).to.equal(false);
      };
      await failsWith('LOCK_LOST', promptly(semaphore.withPermit(cutShort)));
    });

    for (const [what, lengthen] of Object.entries({
      extend: (_, permit) => permit.extend(MINUTE),
      updateLeaseTime: (semaphore, { id }) => semaphore.updateLeaseTime(id, MINUTE),
    })) {
      it(`hears first of an unanswered cut that follows ${what}`, async () => {
        const { client, proxy } = await t.faultyClient({ responseTimeout: 10_000 });
        const semaphore = await withPermits(1, client);
        const race = async (permit) => {
          const [link] = proxy.links;
          const before = await expiryOf(permit.id);
          const lengthened = withRepliesHeld(proxy, () => lengthen(semaphore, permit));
          await until(async () => (await expiryOf(permit.id)) > before);
          link.requests.hold();
          const cut = semaphore.updateLeaseTime(permit.id, 1_000);
          link.replies.resume();
          await Promise.allSettled([lengthened]);
          link.replies.hold();
          link.requests.resume();
          await open().acquire();
          const { isValid } = permit;
          proxy.restore();
          await cut;
          expect(isValid).to.equal(false);
        };
        await failsWith('LOCK_LOST', semaphore.withPermit(race));
      });
    }

    it('outlasts its first lease when its own client lengthens it', async () => {
      const semaphore = await withPermits(2);
      const lengthen = async (permit) => {
        await Promise.all([2, 1].map((n) => semaphore.updateLeaseTime(permit.id, n * MINUTE)));
        await semaphore.acquire(1_000);
        await semaphore.acquire();
        return permit.isValid;
      };
      expect(await promptly(semaphore.withPermit(lengthen, { lease: 1_000 }))).to.equal(true);
    });
  });

  describe('under faults', () => {
    it('counts each resent request once, and gives it its first answer', async () => {
      const { client, proxy } = await t.faultyClient();
      const semaphore = open(client);
      const resent = (action, call) => withReplyLost(proxy, action, call);
      expect(await resent('trySet', () => semaphore.trySetPermits(3))).to.equal(true);
      await resent('add', () => semaphore.addPermits(1));
      const id = await resent('acquireInLine', () => semaphore.tryAcquire());
      expect(await free()).to.equal(3);
      const ids = await resent('acquireInLine', () => semaphore.tryAcquire({ permits: 3 }));
      expect(await free()).to.equal(0);
      await resent('releaseInLine', () => semaphore.release(id));
      await resent('releaseById', () => semaphore.release(ids[0]));
      expect(await resent('releaseById', () => semaphore.tryRelease(ids))).to.equal(2);
      expect(await free()).to.equal(4);
    });

    it('gives back a grant that lands after an abort', async () => {
      const { client, proxy } = await t.faultyClient();
      const semaphore = await withPermits(3, client);
      const giveUp = new AbortController();
      const call = () => semaphore.acquire({ permits: 2, signal: giveUp.signal });
      const outcome = withRepliesHeld(proxy, call).catch((why) => why);
      await until(async () => (await free()) === 1);
      giveUp.abort('enough');
      expect(await outcome).to.equal('enough');
      proxy.restore();
      await until(async () => (await free()) === 3);
    });

    it('ignores the first copy of updateLeaseTime when it arrives late', async () => {
      const { client, proxy } = await t.faultyClient();
      const semaphore = await withPermits(1, client);
      const id = await semaphore.acquire();
      const delayed = delayFirstCopy(t, proxy, 'setLease');
      await semaphore.updateLeaseTime(id, MINUTE);
      await semaphore.updateLeaseTime(id, 10 * MINUTE);
      const deliver = await delayed;
      await deliver();
      expect(await semaphore.getLeaseTime(id)).to.be.above(5 * MINUTE);
    });

    it('renews while Redis is full', async () => {
      const semaphore = await withPermits(2, t.client(RENEWING));
      const id = await semaphore.acquire();
      await fillRedis(t);
      await failsWith('REDIS_REFUSED', open().tryAcquire());
      await untilRenewed(id);
      await semaphore.release(id);
    });

    for (const command of ['decrby', 'incrby', 'zadd', 'zrem']) {
      it(`keeps the total when an attempt may not run ${command}`, async () => {
        await withPermits(2);
        const client = await t.clientWithout(command);
        await open(client)
          .tryAcquire()
          .catch(() => null);
        await client.close();
        expect((await free()) + (await t.redis.zcard(held()))).to.equal(2);
      });
    }

    it('counts permits that outlive a deleted counter against the new one', async () => {
      const semaphore = await withPermits(2);
      await semaphore.acquire(MINUTE);
      await t.redis.del(t.name);
      await semaphore.trySetPermits(2);
      expect(await free()).to.equal(1);
    });

    it("leaves the application's data alone, under either key", async () => {
      const semaphore = open();
      const id = randomBytes(16).toString('hex');
      async function expectConflicts(key, dump) {
        for (const [method, ...args] of [
          ['setPermits', 1],
          ['addPermits', 1],
          ['availablePermits'],
          ['acquire'],
          ['tryRelease', id],
          ['updateLeaseTime', id, MINUTE],
          ['getLeaseTime', id],
        ]) {
          await failsWith('KEY_CONFLICT', semaphore[method](...args));
        }
        expect(await t.redis.dumpBuffer(key)).to.deep.equal(dump);
      }
      for await (const dump of applicationData(t, t.name)) {
        await failsWith('KEY_CONFLICT', semaphore.trySetPermits(1));
        await expectConflicts(t.name, dump);
      }
      await t.redis.set(t.name, 5);
      await t.redis.zadd(held(), 10, 'a high score');
      await expectConflicts(held(), await t.redis.dumpBuffer(held()));
      for await (const dump of applicationData(t, held())) await expectConflicts(held(), dump);
      expect(await free()).to.equal(5);
    });
  });

  it('refuses bad input, naming the argument, and changes nothing', async () => {
    const semaphore = await withPermits(2);
    const id = await semaphore.acquire();
    const calls = [
      ['permits', 'addPermits', 0.5],
      ['permits', 'acquire', { permits: 0 }],
      ['permits', 'tryAcquire', { permits: 10_001 }],
      ['lease', 'acquire', '5'],
      ['lease', 'updateLeaseTime', id],
      ['wait', 'tryAcquire', NaN],
      ['minHold', 'withPermit', expect.fail, { minHold: 5 }],
      ['fn', 'withPermit'],
      ['permitIds', 'release', []],
      ['permitIds', 'release', [id, id.toUpperCase()]],
      ['permitId', 'release', [id, 'x']],
    ];
    for (const method of ['trySetPermits', 'setPermits']) {
      for (const bad of [-1, 1.5, '1', undefined]) calls.push(['permits', method, bad]);
    }
    for (const method of ['release', 'tryRelease', 'updateLeaseTime', 'getLeaseTime']) {
      for (const bad of ['', id + id, `${id}\n`, 'g'.repeat(32), 5, null]) {
        if (method === 'updateLeaseTime') calls.push(['permitId', method, bad, MINUTE]);
        else if (method === 'tryRelease' && typeof bad === 'string')
          expect(await semaphore.tryRelease(bad)).to.equal(false);
        else calls.push(['permitId', method, bad]);
      }
    }
    for (const [argument, method, ...args] of calls) {
      const error = await failsWith('INVALID_ARGUMENT', semaphore[method](...args));
      expect(error.message).to.include(argument);
    }
    expect(await free()).to.equal(1);
    await semaphore.release(id.toUpperCase());
  });

  it('handles the largest call', async () => {
    const semaphore = await withPermits(10_000);
    const ids = await semaphore.acquire({ permits: 10_000 });
    expect(await semaphore.acquiredPermits()).to.equal(10_000);
    expect(await semaphore.tryRelease(ids)).to.equal(10_000);
  });

  describe('beside Redisson', () => {
    async function redisTime() {
      const [seconds, microseconds] = await t.redis.time();
      return seconds * 1_000 + Math.floor(microseconds / 1_000);
    }

    async function acquireAsJava(expiry, id = randomBytes(16)) {
      await t.redis.multi().decr(t.name).zadd(held(), expiry, id).exec();
      return id.toString('hex');
    }

    it("stores an id's 16 bytes with its expiry, and publishes the free total", async () => {
      const heard = await overhear(t, channel());
      const semaphore = await withPermits(3);
      const before = await redisTime();
      const id = await semaphore.acquire(MINUTE);
      expect(id).to.match(/^[0-9a-f]{32}$/);
      expect(await t.redis.zrangeBuffer(held(), 0, -1)).to.deep.equal([bytes(id)]);
      expect((await expiryOf(id)) - MINUTE).to.be.within(before, await redisTime());
      await semaphore.setPermits(0);
      expect(await t.redis.get(t.name)).to.equal('-1');
      await semaphore.updateLeaseTime(id, MINUTE / 2);
      await semaphore.addPermits(2);
      await semaphore.release(id);
      expect(await heard()).to.deep.equal(['3', '0', '1', '2']);
    });

    it("reaps Java's expired permits, and reads and releases its endless ones", async () => {
      const semaphore = await withPermits(3);
      const heard = await overhear(t, channel());
      await acquireAsJava(await redisTime());
      const endless = await acquireAsJava(NEVER, bytes('ffffffff00000000800000000d0a00ff'));
      expect(await semaphore.getLeaseTime(endless)).to.equal(-1);
      await semaphore.release(endless);
      expect(await heard()).to.deep.equal(['2', '3']);
    });

    it("is woken by Java's release", async () => {
      const semaphore = await withPermits(1);
      const id = await acquireAsJava(NEVER);
      const waiting = semaphore.acquire();
      await untilAsleep(t);
      await t.redis.multi().zrem(held(), bytes(id)).incr(t.name).publish(channel(), 1).exec();
      expect(await expiryOf(await promptly(waiting))).to.be.above(0);
    });
  });
});
