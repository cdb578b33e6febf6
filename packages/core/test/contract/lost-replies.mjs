import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith } from '../support/fixture.mjs';

const SCRIPT = /evalsha/i;
// So long that only a release, never the TTL, can end a hold within a test.
const lease = 600_000;

export function lostReplies(fixture, each) {
  each('holds once when the reply to an acquire is lost', async ({ lockOf, untilFree }) => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 10_000 });
    const dropped = proxy.dropReplyTo(SCRIPT);
    const hold = await lockOf(client).lock({ lease, wait: 0 });
    await dropped;
    expect(await lockOf(fixture.client()).tryLock({})).to.equal(false);
    await hold.release();
    await untilFree();
  });

  each('frees the lock without error when the reply to an unlock is lost', async (subject) => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 10_000 });
    const hold = await subject.lockOf(client).lock({ lease });
    const dropped = proxy.dropReplyTo(SCRIPT);
    await hold.release();
    await dropped;
    await subject.untilFree();
    const rival = subject.lockOf(fixture.client());
    await rival.lock({ wait: 0 });
    expect(await subject.lockOf(client).tryLock({})).to.equal(false);
  });

  each(
    'frees exactly one level when the reply to an inner unlock is lost',
    async ({ lockOf, untilFree }) => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 10_000 });
      const lock = lockOf(client);
      await lock.lock({ lease });
      await lock.lock({ lease });
      const dropped = proxy.dropReplyTo(SCRIPT);
      await lock.unlock();
      await dropped;
      if (lock.getHoldCount) expect(await lock.getHoldCount()).to.equal(1);
      expect(await lockOf(fixture.client()).tryLock({})).to.equal(false);
      await lock.unlock();
      await untilFree();
    },
    (primitive) => primitive.reenters,
  );

  /** Starts a call whose attempt runs in Redis while its reply is held up. */
  async function callInFlight(subject, clientOptions, options) {
    const { client, proxy } = await fixture.faultyClient(clientOptions);
    // Loads the script, and on a cluster opens the connection.
    await (await subject.lockOf(client).lock({ lease })).release();
    await subject.untilFree();
    for (const link of proxy.links) link.replies.hold();
    const outcome = subject.lockOf(client).lock({ lease, ...options });
    outcome.catch(() => undefined);
    await subject.untilTaken();
    return { proxy, outcome };
  }

  each('releases a grant that lands after its caller aborted', async (subject) => {
    const controller = new AbortController();
    const { proxy, outcome } = await callInFlight(subject, {}, { signal: controller.signal });
    controller.abort('gave up');
    expect(await outcome.catch((reason) => reason)).to.equal('gave up');
    proxy.restore();
    await subject.untilFree();
  });

  each('releases a grant that lands after its caller timed out', async (subject) => {
    const { proxy, outcome } = await callInFlight(subject, { responseTimeout: 1_500 }, { wait: 0 });
    await failsWith('REDIS_UNAVAILABLE', outcome);
    proxy.restore();
    await subject.untilFree();
  });

  each('reports a failed unlock, stops renewing, and lets the key go', async (subject) => {
    const { client, proxy } = await fixture.faultyClient({
      watchdogTimeout: 3_000,
      responseTimeout: 1_000,
    });
    const hold = await subject.lockOf(client).lock({});
    proxy.goDown();
    await failsWith('REDIS_UNAVAILABLE', hold.release());
    expect(hold.isValid).to.equal(false);
    proxy.restore();
    await subject.untilFree();
  });

  const subscribes = (primitive) => !primitive.polls;

  each(
    'wakes a waiter when the release comes before its subscription is confirmed',
    async ({ lockOf }) => {
      const hold = await lockOf(fixture.client()).lock({ lease });
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 60_000 });
      let subscriber;
      proxy.onRequest = (_, link) => link.isSubscriber && (subscriber = link).requests.hold();
      const waiting = lockOf(client).lock({});
      await until(() => subscriber);
      await hold.release();
      proxy.onRequest = undefined;
      proxy.restore();
      expect((await waiting).isValid).to.equal(true);
    },
    subscribes,
  );

  for (const fault of ['cut', 'silence']) {
    each(
      `wakes a waiter when the release comes during a ${fault} of its subscriber`,
      async ({ lockOf, untilSubscribed }) => {
        const hold = await lockOf(fixture.client()).lock({ lease });
        const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_000 });
        const waiting = lockOf(client).lock({});
        await untilSubscribed();
        for (const link of proxy.links) if (link.isSubscriber) link[fault]();
        // No new subscription gets through either.
        proxy.onRequest = (_, link) => link.isSubscriber && link[fault]();
        await hold.release();
        expect((await waiting).isValid).to.equal(true);
      },
      subscribes,
    );
  }
}
