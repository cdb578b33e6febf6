import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { failsWith, useRedis } from './support/fixture.mjs';

const RESPONSE_TIMEOUT = 2_000;

describe('races behind an unanswered swap', () => {
  const fixture = useRedis();

  /** Passes a lock through `successors` while Redis hears nothing, and gives the last one's hold. */
  async function relay(successors) {
    for (let attempt = 0; ; attempt++) {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: RESPONSE_TIMEOUT });
      const lock = client.getLock(fixture.name + attempt);
      const calls = Array.from({ length: successors + 1 }, () => client.thread(() => lock.lock()));
      for (const call of calls) call.catch(() => undefined);
      const releases = [];
      let hold = await calls.shift();
      proxy.silence();
      while (hold !== undefined && calls.length > 0) {
        releases.push(hold.release());
        releases.at(-1).catch(() => undefined);
        hold = await Promise.race([calls.shift(), nextTurn()]);
      }
      // On a busy machine, Redis's word may have been too old for an early start.
      if (hold !== undefined) return { client, proxy, lock, hold, releases, at: performance.now() };
      proxy.restore();
    }
  }

  it("fails a release in its own time, though the successor's release takes over", async () => {
    const { hold, releases, at } = await relay(1);
    await sleep(0.8 * RESPONSE_TIMEOUT);
    hold.release().catch(() => undefined);
    await failsWith('REDIS_UNAVAILABLE', releases[0]);
    expect(performance.now() - at).to.be.below(1.4 * RESPONSE_TIMEOUT);
  });

  it('gives a swap and the extension behind it one timeout between them', async () => {
    const { proxy, hold, at } = await relay(1);
    const extending = failsWith('REDIS_UNAVAILABLE', hold.extend(60_000));
    proxy.onRequest = (text) => text.includes('update ') && proxy.silence();
    await sleep(0.7 * RESPONSE_TIMEOUT);
    proxy.restore();
    await extending;
    expect(performance.now() - at).to.be.below(1.4 * RESPONSE_TIMEOUT);
  });

  it('takes every releaser out of Redis, though the last holder has been closed', async () => {
    const { client, proxy, lock, hold, releases } = await relay(2);
    const closing = client.close({ release: false });
    proxy.restore();
    await Promise.all([...releases, closing]);
    expect(await fixture.redis.hkeys(lock.name)).to.deep.equal([hold.owner]);
  });
});
