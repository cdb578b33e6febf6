import { once } from 'node:events';
import { connect } from 'node:net';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, blockFor, failsWith } from '../support/fixture.mjs';

// So long that only a release, never the TTL, can end a hold within a test.
const lease = 600_000;

/** Cuts the link of the next attempt. Gives a function that delivers its bytes, once the client could clean up. */
function interceptAttempt(fixture, proxy) {
  return new Promise((resolve) => {
    proxy.onRequest = (text, link) => {
      if (!/\r\nacquire\w* \d/.test(text)) return;
      proxy.onRequest = undefined;
      link.requests.hold();
      link.cut();
      const [receipt] = /(?<=unless\r\n\$\d+\r\n).*/.exec(text);
      const isVoided = async () =>
        (await fixture.onPrimaries((redis) => redis.keys('leasehold_receipt*')))
          .flat()
          .includes(receipt);
      resolve(async () => {
        await until(isVoided);
        const socket = connect(link.targetPort, proxy.host);
        socket.write(`${text}*1\r\n$4\r\nPING\r\n`, 'latin1');
        let replies = '';
        socket.on('data', (chunk) => (replies += chunk));
        await until(() => replies.endsWith('+PONG\r\n'));
        await once(socket.destroy(), 'close');
        expect(replies).to.not.match(/^-/m);
      });
    };
  });
}

export function passingTrouble(fixture, each) {
  /** A client behind a proxy, with its scripts loaded and its connections open. */
  async function warmClient(subject, options) {
    const faulty = await fixture.faultyClient(options);
    await (await subject.lockOf(faulty.client).lock({ lease })).release();
    await subject.untilFree();
    return faulty;
  }

  each('gives nothing to a copy of an acquire that arrives after the release', async (subject) => {
    const { client, proxy } = await warmClient(subject, { responseTimeout: 10_000 });
    const intercepted = interceptAttempt(fixture, proxy);
    await (await subject.lockOf(client).lock({ lease })).release();
    await subject.untilFree();
    await (
      await intercepted
    )();
    expect(await subject.keys()).to.deep.equal([]);
  });

  each('gives nothing to a copy of an acquire whose caller gave up', async (subject) => {
    const { client, proxy } = await warmClient(subject, { responseTimeout: 1_000 });
    const intercepted = interceptAttempt(fixture, proxy).finally(() => proxy.goDown());
    await failsWith('REDIS_UNAVAILABLE', subject.lockOf(client).lock({ lease, wait: 0 }));
    proxy.restore();
    await (
      await intercepted
    )();
    expect(await subject.keys()).to.deep.equal([]);
  });

  each(
    'does not run a tick again for an attempt that an outage held up past minHold',
    async (subject) => {
      const { client, proxy } = await warmClient(subject, { responseTimeout: 30_000 });
      // Connecting can take longer than so short a minHold allows.
      const other = await warmClient(subject);
      proxy.silence();
      const late = subject.lockOf(client).tryLock({ minHold: 400 });
      const punctual = await subject.lockOf(other.client).lock({ minHold: 400 });
      await punctual.release();
      await subject.untilFree();
      proxy.restore();
      expect((await failsWith('REDIS_UNAVAILABLE', late)).message).to.include('minHold');
      await subject.untilFree();
    },
    (primitive) => primitive.reenters,
  );

  each(
    'nor for one that an outage held up past a lease that is never released',
    async (subject) => {
      const { client, proxy } = await warmClient(subject, { responseTimeout: 30_000 });
      proxy.goDown();
      await until(() => proxy.links.size === 0);
      const late = subject.lockOf(client).tryLock({ lease: 1_500 });
      await aborted((await subject.lockOf(fixture.client()).lock({ lease: 1_500 })).signal);
      // Granted once Redis, too, has let the first lease go.
      await (await subject.lockOf(fixture.client()).lock({ lease })).release();
      proxy.restore();
      await failsWith('REDIS_UNAVAILABLE', late);
    },
  );

  for (const state of ['warm', 'connecting', 'without its scripts']) {
    each(`is granted though the loop was blocked past the timeout, ${state}`, async (subject) => {
      const client = fixture.client({ responseTimeout: 2_400 });
      const errors = [];
      client.on('error', (error) => errors.push(error));
      const lock = subject.lockOf(client);
      if (state !== 'connecting') await (await lock.lock({ lease })).release();
      await subject.untilFree();
      await subject.together(async () => {
        if (state === 'without its scripts')
          await fixture.onPrimaries((redis) => redis.script('FLUSH'));
      });
      const attempt = lock.tryLock({ lease });
      // A tick later, the request has been sent and its clock is running.
      await subject.together(
        () => new Promise((done) => process.nextTick(() => done(blockFor(2_500)))),
      );
      expect(await attempt).to.equal(true);
      // No healthy connection was dropped. ioredis's own limit on connecting may have passed.
      if (state !== 'connecting') expect(errors).to.deep.equal([]);
    });
  }

  each('lets a holder take it while the client drains, and nobody else', async (subject) => {
    const elsewhere = await subject.lockOf(fixture.client()).lock({ lease });
    const draining = fixture.client();
    const stranger = failsWith('CLIENT_CLOSED', subject.lockOf(draining).lock({}));
    let closed;
    await draining.getLock(`order ${subject.name.slice(5)}`).withLock(async () => {
      const waiting = subject.lockOf(draining).lock({});
      closed = draining.close({ drain: lease });
      await stranger;
      await elsewhere.release();
      await (await waiting).release();
      await (await subject.lockOf(draining).lock({})).release();
    });
    await closed;
  });
}
