import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';
import { connected, driverOver, openLink, untilReady } from './support.mjs';

const FAILS_WHEN_REPEATED =
  "if redis.call('incr', KEYS[1]) > 1 then return redis.error_reply('ERR repeated') end";

const failureOf = (answer) =>
  answer.then(
    (reply) => expect.fail(`Expected a failure, but got ${reply}`),
    (failure) => failure,
  );

describe('what a failed command may have done', () => {
  const fixture = useRedis();
  const runs = async () => Number(await fixture.redis.get(fixture.name));

  for (const library of Object.values(CLIENTS)) {
    describe(library.name, () => {
      // ioredis and iovalkey send again what was unanswered when their connection broke.
      const resent = library.isNodeRedis ? 0 : 1;
      let proxy, users, driver;

      /** A client that resends gives the second copy's answer, and shows that by its socket. */
      async function expectDoubt(send) {
        const { socket } = driver;
        const outcome = await send().then(
          () => driver.socket !== socket && 'resent',
          (failure) => failure.outcome,
        );
        expect(outcome).to.equal(resent ? 'resent' : 'unknown');
      }

      async function expectRunsOnceBack(count) {
        await until(async () => {
          await untilReady(driver);
          return driver.send('ping', []).catch(() => false);
        });
        expect(await runs()).to.equal(count);
      }

      beforeEach(async () => {
        const through = await fixture.deployment.throughProxy();
        proxy = through.proxy;
        fixture.defer(() => proxy.stop());
        users = await connected(fixture, library, {}, through.address);
        driver = await driverOver(fixture, users.redis);
        await driver.send('ping', []);
      });

      it('gives replies as RESP2 has them', async () => {
        const script = "return { 1, 'a', { false } }";
        expect(await driver.send('eval', [script, '0'])).to.eql([1, 'a', [null]]);
        const { link, ready } = openLink(fixture, driver, { isPlain: true });
        await ready;
        expect(await link.send('hello', [])).to.include.members(['mode', 'standalone']);
      });

      it('is rejected when Redis answers with an error', async () => {
        await fixture.redis.set(fixture.name, 1);
        const failure = await failureOf(
          driver.send('eval', [FAILS_WHEN_REPEATED, '1', fixture.name]),
        );
        expect(failure).to.include({ outcome: 'rejected', message: 'ERR repeated' });
        await expectRunsOnceBack(2);
      });

      it("is not sent, then or later, when the user's client is closed", async () => {
        await users.close();
        await until(() => driver.state === 'ended');
        expect((await failureOf(driver.send('incr', [fixture.name]))).outcome).to.equal('not sent');
        await users.redis.connect();
        await expectRunsOnceBack(0);
      });

      it('is in doubt when its reply is lost', async () => {
        void proxy.dropReplyTo(/incr/);
        await expectDoubt(() => driver.send('incr', [fixture.name]));
        await expectRunsOnceBack(1 + resent);
      });

      it('is unknown when only a second copy of it could be rejected', async () => {
        void proxy.dropReplyTo(/incr/);
        const answer = driver.send('eval', [FAILS_WHEN_REPEATED, '1', fixture.name]);
        expect((await failureOf(answer)).outcome).to.equal('unknown');
        await expectRunsOnceBack(1 + resent);
      });

      it('is in doubt when the connection breaks before it is written', async () => {
        proxy.cut();
        await expectDoubt(() => driver.send('incr', [fixture.name]));
        await expectRunsOnceBack(resent);
      });

      it('runs once on a link, which ends when its reply is lost', async () => {
        const { link, ready, ended } = openLink(fixture, driver);
        await ready;
        void proxy.dropReplyTo(/incr/);
        const answer = failureOf(link.send('incr', [fixture.name]));
        expect((await ended).outcome).to.equal('unknown');
        expect((await answer).outcome).to.equal('unknown');
        await expectRunsOnceBack(1);
      });

      it('hears a channel that is left and joined again before Redis has answered', async () => {
        const { link, ready, heard } = openLink(fixture, driver);
        await ready;
        await link.subscribe(fixture.name, false);
        await Promise.all([
          link.unsubscribe(fixture.name, false),
          link.subscribe(fixture.name, false),
        ]);
        expect(await fixture.redis.publish(fixture.name, 'free')).to.equal(1);
        expect(await heard).to.eql([fixture.name, 'free']);
      });

      it('ends a link as rejected when Redis refuses its greeting', async () => {
        const failure = await openLink(fixture, driver, { db: 99 }).ended;
        expect(failure.outcome).to.equal('rejected');
        expect(failure.message).to.include('DB index');
      });

      it('leaves no connection of a link that is closed while it connects', async () => {
        const before = proxy.links.size;
        openLink(fixture, driver).link.close();
        // The proxy accepts connections in order.
        const later = openLink(fixture, driver);
        await later.ready;
        later.link.close();
        await until(() => proxy.links.size === before);
      });
    });
  }
});
