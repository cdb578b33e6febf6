import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { TimeUnit } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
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

describe('the semaphore', () => {
  const t = useRedis();
  const open = (client = t.client()) => client.getSemaphore(t.name);
  const free = async () => Number(await t.redis.get(t.name));
  const untilFree = (permits) => until(async () => (await free()) === permits);

  async function withPermits(permits, client) {
    const semaphore = open(client);
    expect(await semaphore.trySetPermits(permits)).to.equal(true);
    return semaphore;
  }

  async function faulty(permits, options) {
    const { client, proxy } = await t.faultyClient(options);
    return { semaphore: await withPermits(permits, client), proxy };
  }

  describe('waiting', () => {
    it('keeps the limit when many tasks share its objects', async () => {
      const semaphores = [await withPermits(3), open()];
      let inside = 0;
      let most = 0;
      await Promise.all(
        Array.from({ length: 200 }, async (_, task) => {
          const semaphore = semaphores[task % 2];
          await semaphore.acquire();
          most = Math.max(most, ++inside);
          await t.redis.ping();
          await nextTurn();
          inside--;
          await semaphore.release();
        }),
      );
      expect(most).to.be.within(2, 3);
      expect(await free()).to.equal(3);
      await until(async () => (await t.keys()).length === 1);
      await until(async () => (await t.channels()).length === 0);
    });

    it('lets all who fit proceed after one release, past a waiter that does not', async () => {
      const [here, there] = [await withPermits(0), open()];
      const giveUp = new AbortController();
      const tooLarge = here.acquire({ permits: 50, signal: giveUp.signal }).catch((why) => why);
      const fitting = [1, 2, 1, 3, 1, 2].flatMap((n) => [here.acquire(n), there.acquire(n)]);
      await untilAsleep(t);
      await open().release(20);
      await promptly(Promise.all(fitting));
      expect(await free()).to.equal(0);
      giveUp.abort('enough');
      expect(await tooLarge).to.equal('enough');
    });

    for (const method of ['trySetPermits', 'addPermits']) {
      it(`wakes waiters on ${method}`, async () => {
        const waiting = open().acquire(2);
        await untilAsleep(t);
        await open()[method](3);
        await promptly(waiting);
        expect(await free()).to.equal(1);
      });
    }

    it('waits as long as each form of call says', async () => {
      const semaphore = await withPermits(0);
      for (const args of [
        [1, 60],
        [1, 0.06, TimeUnit.SECONDS],
        [0.06, TimeUnit.SECONDS],
        [{ permits: 2, wait: 60 }],
      ]) {
        const start = performance.now();
        expect(await semaphore.tryAcquire(...args)).to.equal(false);
        expect(performance.now() - start).to.be.at.least(55);
      }
      await failsWith('LOCK_TIMEOUT', semaphore.acquire({ wait: 20 }));
      await semaphore.release(6);
      expect(await semaphore.tryAcquire(5, TimeUnit.SECONDS)).to.equal(true);
      expect(await free()).to.equal(5);
    });

    it('takes nothing for a signal that has aborted', async () => {
      const signal = AbortSignal.abort('no');
      const semaphore = await withPermits(1);
      expect(await semaphore.tryAcquire({ signal }).catch((why) => why)).to.equal('no');
      expect(await free()).to.equal(1);
    });

    it('rejects waiters when the client closes', async () => {
      const client = t.client();
      const rejected = failsWith('CLIENT_CLOSED', open(client).acquire());
      await t.untilSubscribed();
      await client.close();
      await rejected;
    });
  });

  describe('under faults', () => {
    for (const [method, action, args, result, left] of [
      ['tryAcquire', 'acquireInLine', [2], true, 3],
      ['tryAcquire', 'acquireInLine', [5], true, 0],
      ['release', 'add', [2], undefined, 7],
      ['addPermits', 'add', [-1], undefined, 4],
      ['drainPermits', 'drain', [], 5, 0],
    ]) {
      it(`counts a resent ${method}(${args}) once`, async () => {
        const { semaphore, proxy } = await faulty(5);
        const call = () => semaphore[method](...args);
        expect(await withReplyLost(proxy, action, call)).to.equal(result);
        expect(await free()).to.equal(left);
      });
    }

    it('tells a resent trySetPermits that it won', async () => {
      const { client, proxy } = await t.faultyClient();
      const call = () => open(client).trySetPermits(2);
      expect(await withReplyLost(proxy, 'trySet', call)).to.equal(true);
    });

    it('gives back a grant that lands after an abort', async () => {
      const { semaphore, proxy } = await faulty(5);
      const giveUp = new AbortController();
      const call = () => semaphore.acquire({ permits: 2, signal: giveUp.signal });
      const outcome = withRepliesHeld(proxy, call).catch((why) => why);
      await untilFree(3);
      giveUp.abort('enough');
      expect(await outcome).to.equal('enough');
      proxy.restore();
      await untilFree(5);
    });

    for (const method of ['tryAcquire', 'drainPermits']) {
      it(`gives back exactly what an unanswered ${method} took`, async () => {
        const { semaphore, proxy } = await faulty(1, { responseTimeout: 700 });
        const call = () => semaphore[method]();
        const failed = failsWith('REDIS_UNAVAILABLE', withRepliesHeld(proxy, call));
        await untilFree(0);
        await failed;
        proxy.restore();
        // The second follows the clean-up that the late reply prompts.
        await semaphore.availablePermits();
        expect(await semaphore.availablePermits()).to.equal(1);
      });
    }

    it('ignores the first copy of a granted attempt when it arrives late', async () => {
      const { semaphore, proxy } = await faulty(2);
      const delayed = delayFirstCopy(t, proxy, 'acquireInLine');
      await semaphore.acquire();
      await semaphore.availablePermits();
      const deliver = await delayed;
      await deliver();
      expect(await free()).to.equal(1);
    });

    it('ignores the first copy of a refused attempt when it arrives late', async () => {
      const { semaphore, proxy } = await faulty(0);
      const delayed = delayFirstCopy(t, proxy, 'acquireInLine');
      expect(await semaphore.tryAcquire()).to.equal(false);
      await semaphore.release();
      const deliver = await delayed;
      await deliver();
      expect(await free()).to.equal(1);
    });

    for (const fault of ['goDown', 'silence']) {
      it(`completes a failed release once, after ${fault}`, async () => {
        const { semaphore, proxy } = await faulty(0, { responseTimeout: 700 });
        proxy[fault]();
        await failsWith('REDIS_UNAVAILABLE', semaphore.release(2));
        proxy.restore();
        await until(free);
        expect(await semaphore.availablePermits()).to.equal(2);
      });
    }

    it('releases, but does not acquire, while Redis is full', async () => {
      const semaphore = await withPermits(1);
      await fillRedis(t);
      await failsWith('REDIS_REFUSED', semaphore.tryAcquire());
      await semaphore.release();
      expect(await free()).to.equal(2);
    });

    it('adds nothing to a full Redis for the attempts that it refuses', async () => {
      const client = t.client();
      const semaphore = await withPermits(1, client);
      await fillRedis(t);
      for (let round = 0; round < 5; round++) {
        await failsWith('REDIS_REFUSED', semaphore.tryAcquire());
        await semaphore.availablePermits();
      }
      await client.close();
      expect(await t.keys()).to.deep.equal([t.name]);
    });

    for (const command of ['decrby', 'incrby', 'set', 'exists']) {
      it(`keeps the total when an attempt may not run ${command}`, async () => {
        await withPermits(2);
        const client = await t.clientWithout(command);
        const granted = await open(client)
          .tryAcquire()
          .catch(() => false);
        await client.close();
        expect(await free()).to.equal(granted ? 1 : 2);
      });
    }

    it('does not get back the permit of a killed process', async () => {
      const semaphore = await withPermits(1);
      const script = new URL('support/permit-holder.mjs', import.meta.url);
      const child = t.fork(script, { factory: 'getSemaphore' });
      await once(child, 'message');
      child.kill('SIGKILL');
      await once(child, 'exit');
      expect(await semaphore.tryAcquire(1, 100)).to.equal(false);
    });

    it("leaves the application's data alone", async () => {
      const semaphore = open();
      for await (const dump of applicationData(t, t.name)) {
        for (const method of ['trySetPermits', 'addPermits', 'acquire', 'release']) {
          await failsWith('KEY_CONFLICT', semaphore[method](1));
        }
        await failsWith('KEY_CONFLICT', semaphore.availablePermits());
        await failsWith('KEY_CONFLICT', semaphore.drainPermits());
        expect(await t.redis.dumpBuffer(t.name)).to.deep.equal(dump);
        expect(await t.keys()).to.deep.equal([t.name]);
      }
    });
  });

  it('refuses bad input, naming the argument', async () => {
    const semaphore = open();
    const calls = [
      ['wait', 'tryAcquire', 1, '5'],
      ['wait', 'acquire', { wait: NaN }],
      ['unit', 'tryAcquire', 1, 5, 'WEEKS'],
      ['signal', 'acquire', { signal: {} }],
      ['lease', 'acquire', { lease: 1_000 }],
      ['permits', 'tryAcquire', { permits: -1 }],
      ['permits', 'trySetPermits'],
      ['permits', 'addPermits', 0.5],
    ];
    for (const method of ['trySetPermits', 'acquire', 'tryAcquire', 'release']) {
      for (const bad of [-1, 1.5, NaN, '1', null, 2 ** 31]) calls.push(['permits', method, bad]);
    }
    for (const [argument, method, ...args] of calls) {
      const error = await failsWith('INVALID_ARGUMENT', semaphore[method](...args));
      expect(error.message).to.include(argument);
    }
    await failsWith('INVALID_ARGUMENT', () => t.client().getSemaphore(''));
    expect(await t.keys()).to.deep.equal([]);
  });

  describe('beside Redisson', () => {
    it('keeps the free permits under the name, and publishes positive totals', async () => {
      const heard = await overhear(t, `redisson_sc:{app:${t.name}}`);
      const semaphore = await withPermits(2, t.client({ keyPrefix: 'app:' }));
      await semaphore.acquire();
      await semaphore.addPermits(-4);
      expect(await t.redis.get(`app:${t.name}`)).to.equal('-3');
      await semaphore.release();
      await semaphore.release(5);
      expect(await heard()).to.deep.equal(['2', '3']);
    });

    it("is woken by Java's release, and keeps a TTL that Java set", async () => {
      await t.redis.set(t.name, 0, 'PX', 600_000);
      const semaphore = open();
      const waiting = Promise.all([semaphore.acquire(), semaphore.acquire()]);
      await untilAsleep(t);
      await t.redis.publish(`redisson_sc:{${t.name}}`, await t.redis.incrby(t.name, 2));
      await promptly(waiting);
      await semaphore.release();
      expect(await semaphore.drainPermits()).to.equal(1);
      expect(await t.redis.pttl(t.name)).to.be.above(0);
    });
  });
});
