import { TimeUnit } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import {
  applicationData,
  overhear,
  promptly,
  untilAsleep,
  withReplyLost,
} from './support/helpers.mjs';

describe('the count-down latch', () => {
  const t = useRedis();
  const open = (client = t.client()) => client.getCountDownLatch(t.name);
  const channel = () => `redisson_countdownlatch__channel__{${t.name}}`;

  async function withCount(count, client) {
    const latch = open(client);
    expect(await latch.trySetCount(count)).to.equal(true);
    return latch;
  }

  it('is open until it is set, and counting down does not change that', async () => {
    const latch = await withCount(0);
    await latch.countDown();
    expect([await latch.getCount(), await latch.await()]).to.deep.equal([0, true]);
    expect(await latch.delete()).to.equal(false);
    expect(await t.redis.exists(t.name)).to.equal(0);
  });

  it('releases every waiter at zero and no sooner, and leaves nothing behind', async () => {
    const latches = [await withCount(2), open()];
    expect(await latches[1].trySetCount(9)).to.equal(false);
    let released = 0;
    const waiting = Array.from({ length: 200 }, async (_, index) => {
      if (await latches[index % 2].await()) released++;
    });
    await latches[0].countDown();
    await untilAsleep(t);
    expect([released, await latches[1].getCount()]).to.deep.equal([0, 1]);
    await latches[1].countDown();
    await promptly(Promise.all(waiting));
    expect(released).to.equal(200);
    await until(async () => (await t.keys()).length + (await t.channels()).length === 0);
  });

  it('releases waiters when it is deleted', async () => {
    const latch = await withCount(5);
    const waiting = open().await();
    await untilAsleep(t);
    expect(await latch.delete()).to.equal(true);
    expect(await promptly(waiting)).to.equal(true);
  });

  for (const method of ['countDown', 'delete']) {
    it(`releases waiters when it is set again right after ${method}`, async () => {
      const latch = await withCount(1);
      const waiter = open();
      const waiting = Promise.all([waiter.await(), waiter.await()]);
      await untilAsleep(t);
      // In one tick they share a script call, so no waiter can look in between.
      await Promise.all([latch[method](), latch.trySetCount(1)]);
      const ofNextRound = waiter.await(100);
      expect(await promptly(waiting)).to.deep.equal([true, true]);
      expect(await ofNextRound).to.equal(false);
    });
  }

  it('waits as long as each form of call says', async () => {
    const latch = await withCount(1);
    for (const args of [[60], [0.06, TimeUnit.SECONDS], [{ wait: 60 }]]) {
      const start = performance.now();
      expect(await latch.await(...args)).to.equal(false);
      expect(performance.now() - start).to.be.at.least(55);
    }
    expect(await latch.await(0)).to.equal(false);
  });

  it('ends a wait on an abort, and when the client closes', async () => {
    const client = t.client();
    const latch = await withCount(1, client);
    const giveUp = new AbortController();
    const abandoned = latch.await({ signal: giveUp.signal }).catch((why) => why);
    const rejected = failsWith('CLIENT_CLOSED', latch.await());
    await t.untilSubscribed();
    giveUp.abort('enough');
    expect(await abandoned).to.equal('enough');
    await client.close();
    await rejected;
  });

  it('counts each resent request once, and gives it its first answer', async () => {
    const { client, proxy } = await t.faultyClient();
    const latch = open(client);
    expect(await withReplyLost(proxy, 'trySet', () => latch.trySetCount(3))).to.equal(true);
    await withReplyLost(proxy, 'countDown', () => latch.countDown());
    expect(await latch.getCount()).to.equal(2);
    expect(await withReplyLost(proxy, 'delete', () => latch.delete())).to.equal(true);
  });

  it('notices an opening that it missed while disconnected', async () => {
    const { client, proxy } = await t.faultyClient();
    const latch = await withCount(1);
    const waiting = open(client).await();
    await untilAsleep(t);
    proxy.goDown();
    await latch.countDown();
    proxy.restore();
    expect(await promptly(waiting)).to.equal(true);
  });

  it("leaves the application's data alone", async () => {
    const latch = open();
    for await (const dump of applicationData(t, t.name)) {
      for (const method of ['countDown', 'getCount', 'await', 'delete']) {
        await failsWith('KEY_CONFLICT', latch[method]());
      }
      await failsWith('KEY_CONFLICT', latch.trySetCount(1));
      expect(await t.redis.dumpBuffer(t.name)).to.deep.equal(dump);
      expect(await t.keys()).to.deep.equal([t.name]);
    }
  });

  it('refuses bad input, naming the argument', async () => {
    const latch = open();
    for (const [argument, method, ...args] of [
      ...[-1, 1.5, NaN, '1', undefined, 2 ** 53].map((bad) => ['count', 'trySetCount', bad]),
      ['wait', 'await', '5'],
      ['wait', 'await', null],
      ['unit', 'await', 5, 'WEEKS'],
      ['timeout', 'await', { timeout: 5 }],
    ]) {
      const error = await failsWith('INVALID_ARGUMENT', latch[method](...args));
      expect(error.message).to.include(argument);
    }
    expect(await t.keys()).to.deep.equal([]);
  });

  describe('beside Redisson', () => {
    it('publishes 1 when set, and 0 at zero or when deleted, when the key goes', async () => {
      const heard = await overhear(t, channel());
      const latch = await withCount(2);
      await latch.countDown();
      expect(await t.redis.get(t.name)).to.equal('1');
      await latch.countDown();
      expect(await t.redis.exists(t.name)).to.equal(0);
      await latch.trySetCount(4e15);
      expect(await t.redis.get(t.name)).to.equal('4000000000000000');
      expect(await t.redis.pttl(`leasehold_round:{${t.name}}`)).to.be.above(0);
      await latch.delete();
      expect(await heard()).to.deep.equal(['1', '0', '1', '0']);
    });

    it('wraps a name with a hash tag in braces too, off a cluster', async () => {
      const name = `{${t.name}}x`;
      const heard = await overhear(t, `redisson_countdownlatch__channel__{${name}}`);
      await t.client().getCountDownLatch(name).trySetCount(1);
      expect(await heard()).to.deep.equal(['1']);
    });

    it('is opened by Java', async () => {
      await t.redis.set(t.name, 1);
      const waiting = open().await();
      await untilAsleep(t);
      await t.redis.multi().del(t.name).publish(channel(), 0).exec();
      expect(await promptly(waiting)).to.equal(true);
    });

    it('opens when a TTL that Java set runs out', async () => {
      await t.redis.set(t.name, 1, 'PX', 300);
      expect(await promptly(open().await())).to.equal(true);
      expect(await t.redis.exists(t.name)).to.equal(0);
    });
  });
});
