import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { promptly, untilAsleep } from '../counters/support/helpers.mjs';
import { failsWith, useRedis } from '../support/fixture.mjs';

const lease = 600_000;

describe('waitForUnlock', () => {
  const t = useRedis();
  const open = (client = t.client()) => client.getLock(t.name);

  it('wakes when the lease runs out, and after a forced unlock', async () => {
    await open().lock({ lease: 300 });
    expect(await promptly(open().waitForUnlock())).to.equal(true);
    await open().lock({ lease, wait: 0 });
    const waiting = open().waitForUnlock();
    await untilAsleep(t);
    await open().forceUnlock();
    expect(await promptly(waiting)).to.equal(true);
    await until(async () => (await t.channels()).length === 0);
  });

  it('does not take a message for a release', async () => {
    await open().lock({ lease });
    const controller = new AbortController();
    const waiting = open().waitForUnlock({ signal: controller.signal });
    await untilAsleep(t);
    await t.redis.publish(`redisson_lock__channel:{${t.name}}`, '0');
    await untilAsleep(t);
    controller.abort('gave up');
    expect(await waiting.catch((reason) => reason)).to.equal('gave up');
  });

  it('rejects on an outage, other data, a closed client and bad options', async () => {
    const { client, proxy } = await t.faultyClient({ responseTimeout: 300 });
    proxy.goDown();
    await failsWith('REDIS_UNAVAILABLE', open(client).waitForUnlock({ wait: 50 }));
    await Promise.all([failsWith('CLIENT_CLOSED', open(client).waitForUnlock()), client.close()]);
    for (const options of [500, { wait: '1' }, { lease: 100 }])
      await failsWith('INVALID_ARGUMENT', open().waitForUnlock(options));
    await t.redis.set(t.name, 'text');
    await failsWith('KEY_CONFLICT', open().waitForUnlock());
  });
});

describe('asking who holds a lock', () => {
  const t = useRedis();

  it("isHeldByThread takes an owner, or a thread id of the lock's client", async () => {
    const [ours, theirs] = [t.client(), t.client()].map((client) => client.getLock(t.name));
    const thread = Number((await ours.lock()).owner.split(':')[1]);
    expect(await ours.isHeldByThread(thread)).to.equal(true);
    expect(await ours.isHeldByThread(thread + 1)).to.equal(false);
    expect(await theirs.isHeldByThread(thread)).to.equal(false);
    for (const bad of [undefined, 1.5, 'mode'])
      await failsWith('INVALID_ARGUMENT', ours.isHeldByThread(bad));
  });

  for (const [factory, answers] of [
    ['getMultiLock', [false, false]],
    ['getRedLock', [true, false]],
  ]) {
    it(`${factory}: isHeldByCurrentThread asks Redis about every member`, async () => {
      const client = t.client();
      const names = ['a', 'b', 'c'].map((member) => t.name + member);
      const group = client[factory](...names.map((name) => client.getLock(name)));
      const hold = await group.lock({ lease });
      await until(async () => (await t.redis.exists(names)) === 3);
      for (const [index, answer] of answers.entries()) {
        await t.redis.del(names[index]);
        expect(await group.isHeldByCurrentThread()).to.equal(answer);
      }
      expect(hold.isValid).to.equal(false);
    });
  }

  it('a group that cannot be asked is an outage, not false', async () => {
    const { client, proxy } = await t.faultyClient({ responseTimeout: 300 });
    const group = client.getMultiLock(client.getLock(t.name), t.client().getLock(`${t.name}b`));
    await group.lock({ lease });
    proxy.goDown();
    await failsWith('REDIS_UNAVAILABLE', group.isHeldByCurrentThread());
  });
});
