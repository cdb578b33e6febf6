import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import {
  applicationData,
  delayFirstCopy,
  fillRedis,
  promptly,
  untilAsleep,
  withRepliesHeld,
  withReplyLost,
} from '../counters/support/helpers.mjs';
import { blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { useReplica } from '../support/replica.mjs';
import { mustNotRun, takeOff, untilRefused } from './support/helpers.mjs';

const keep = 600_000;

describe("a single flight's forget()", () => {
  const t = useRedis();
  const open = (client = t.client()) => client.getSingleFlight(t.name);
  const keyFor = (purpose) => `leasehold_${purpose}:{${t.name}}`;
  const keysButReceipts = async () => (await t.keys()).filter((key) => !key.includes('receipt'));

  /** A call that Redis has refused, and that hears nothing more until `proxy.restore()`. */
  async function slowWaiter(fn = mustNotRun) {
    const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
    const result = open(client).run(fn);
    await untilRefused(open(client));
    await untilAsleep(t);
    proxy.silence();
    return { result, proxy };
  }

  describe('who gets a result', () => {
    for (const moment of ['before', 'after']) {
      it(`a waiter that has yet to come, and no later caller, if it is called ${moment} the run ends`, async () => {
        const runner = await takeOff(open(), { keep });
        const slow = await slowWaiter();
        if (moment === 'before') expect(await open().forget()).to.equal(true);
        runner.finish('old');
        await runner.result;
        expect(await open().forget()).to.equal(moment === 'after');

        // This is how inspection tells a kept result.
        const [owner, grace] = (await t.redis.get(keyFor('landed'))).split(' ');
        expect(owner).to.equal(runner.hold.owner);
        expect(await t.redis.pttl(keyFor('landed'))).to.be.at.most(Number(grace));
        for (const key of await keysButReceipts())
          expect(await t.redis.pttl(key), key).to.be.within(1, 60_000);

        // A later caller runs, and is left running so that its result does not replace the old one.
        await promptly(takeOff(open()));
        slow.proxy.restore();
        expect(await promptly(slow.result)).to.equal('old');
      });
    }

    it('a later caller that sleeps through the forgotten run and the next', async () => {
      const runner = await takeOff(open());
      await open().forget();
      const slow = await slowWaiter();
      runner.finish('old');
      await runner.result;
      await open().run(() => 'new');
      slow.proxy.restore();
      expect(await promptly(slow.result)).to.equal('new');
    });

    it('not a later caller, if the forgotten run fails and an older result is still there', async () => {
      const first = await takeOff(open());
      await untilRefused(open());
      first.finish('older');
      await first.result;
      const second = await takeOff(open());
      await open().forget();
      const flight = open();
      const later = flight.run(() => 'new');
      await untilRefused(flight);
      second.fail('broken');
      expect(await promptly(later)).to.equal('new');
    });

    it('not a later caller whose first refusal was lost as the run ended', async () => {
      const runner = await takeOff(open(), { keep });
      await open().forget();
      const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
      const later = withRepliesHeld(proxy, () => open(client).run(() => 'new'));
      await until(() => t.redis.exists(keyFor('joined')));
      runner.finish('old');
      await runner.result;
      proxy.cut();
      expect(await promptly(later)).to.equal('new');
    });

    it('not a later caller, if a failover brings back a result that had been replaced', async () => {
      const first = await takeOff(open(), { keep });
      await untilRefused(open());
      first.finish('old');
      await first.result;
      await open().forget();
      const replicated = await Promise.all(
        ['result', 'landed'].map(async (it) => [keyFor(it), await t.redis.get(keyFor(it))]),
      );
      const second = await takeOff(open());
      await untilRefused(open());
      second.finish('lost with the primary');
      await second.result;
      const third = await takeOff(open());
      const flight = open();
      const later = flight.run(() => 'new');
      await untilRefused(flight);
      for (const [key, value] of replicated) await t.redis.set(key, value, 'KEEPTTL');
      third.fail('broken');
      expect(await promptly(later)).to.equal('new');
    });

    it('only its own caller, if the function calls it', async () => {
      const flight = open();
      expect(await flight.run(() => flight.forget(), { keep })).to.equal(true);
      expect(await flight.run(() => 'new')).to.equal('new');
    });
  });

  describe('a run that outlasts the record of it', () => {
    const LEASE = 1_500;
    // The record is cut down to one lease, so that the run need not take its whole life.
    const forgetBriefly = async () => {
      await open().forget();
      expect(await t.redis.pexpire(keyFor('forgotten'), LEASE)).to.equal(1);
    };

    it('stays forgotten', async () => {
      const runner = await takeOff(open(t.client({ watchdogTimeout: LEASE })), { keep });
      await forgetBriefly();
      await t.redis.set('timer', '', 'PX', LEASE + 100);
      await until(async () => !(await t.redis.exists('timer')));
      runner.finish('old');
      await runner.result;
      expect(await open().run(() => 'new')).to.equal('new');
    });

    it('also while it blocks the event loop', async () => {
      const work = async () => {
        await forgetBriefly();
        blockFor(LEASE + 500);
        return 'old';
      };
      await open(t.client({ watchdogTimeout: LEASE })).run(work, { keep });
      expect(await open().run(() => 'new')).to.equal('new');
    });
  });

  describe('faults', () => {
    it('still says what it dropped when its reply is lost', async () => {
      const { client, proxy } = await t.faultyClient();
      await open(client).run(() => 'old', { keep });
      expect(await withReplyLost(proxy, 'forget', () => open(client).forget())).to.equal(true);
    });

    it('spares a later result from a late copy', async () => {
      const { client, proxy } = await t.faultyClient();
      await open(client).run(() => 'old', { keep });
      const delayed = delayFirstCopy(t, proxy, 'forget');
      await open(client).forget();
      await open().run(() => 'new', { keep });
      const deliver = await delayed;
      expect(await deliver()).to.eql([1]);
      expect(await open().run(mustNotRun)).to.equal('new');
    });

    it('works when Redis is full', async () => {
      const runner = await takeOff(open(), { keep });
      await fillRedis(t);
      expect(await open().forget()).to.equal(true);
      runner.finish('old');
      await runner.result;
      expect(await keysButReceipts()).to.eql([]);
    });

    it('fails in an outage and on a closed client', async () => {
      const { client, proxy } = await t.faultyClient({ responseTimeout: 300 });
      proxy.goDown();
      await failsWith('REDIS_UNAVAILABLE', open(client).forget());
      await client.close();
      await failsWith('CLIENT_CLOSED', open(client).forget());
    });
  });

  describe('bad input', () => {
    it('refuses an argument, which would not say what to forget', async () => {
      await failsWith('INVALID_ARGUMENT', open().forget('another name'));
    });

    it("refuses an application's data, and leaves it alone", async () => {
      for await (const dump of applicationData(t, t.name)) {
        await failsWith('KEY_CONFLICT', open().forget());
        expect(await t.redis.dumpBuffer(t.name)).to.eql(dump);
      }
      expect(await t.keys()).to.eql([t.name]);
    });

    it("takes neither an application's expiring hash nor a read lock for a run", async () => {
      await t.redis.multi().hset(t.name, 'user', 'alice').pexpire(t.name, keep).exec();
      expect(await open().forget()).to.equal(false);
      expect(await keysButReceipts()).to.eql([t.name]);
      await t.redis.del(t.name);
      await t.client().getReadWriteLock(t.name).readLock().lock();
      expect(await open().forget()).to.equal(false);
    });

    it("adds nothing to the runner's hash, whose fields Java counts", async () => {
      const { hold } = await takeOff(open());
      await open().forget();
      expect(await t.redis.hgetall(t.name)).to.eql({ [hold.owner]: '1' });
    });
  });
});

describe("a single flight's forget(), with a replica", () => {
  const t = useRedis();
  const pair = useReplica(t);
  const open = (options) => t.client(options).getSingleFlight(t.name);

  it('resolves only once the replica has dropped the result too', async () => {
    const flight = open({ responseTimeout: 25_000 });
    await flight.run(() => 'old', { keep });
    await pair.freezeReplica();
    let isResolved = false;
    const forgetting = flight.forget().finally(() => (isResolved = true));
    await pair.untilWaitingForReplica();
    expect(isResolved).to.equal(false);
    pair.thaw();
    expect(await forgetting).to.equal(true);
    expect(await pair.replica.call('exists', `leasehold_result:{${t.name}}`)).to.equal(0);
  });

  it('fails for as long as the replica lags, although nothing is left to drop', async () => {
    await open().run(() => 'old', { keep });
    await pair.freezeReplica();
    const flight = open({ replicas: { count: 1, timeout: 100 } });
    await failsWith('REPLICATION_FAILED', flight.forget());
    await failsWith('REPLICATION_FAILED', flight.forget());
  });
});

describe("a single flight's forget(), on a cluster", () => {
  const t = useRedis('cluster');

  it('costs no hold and still counts, when a moving slot parts the run from its record', async () => {
    const flight = t.client({ watchdogTimeout: 1_500 }).getSingleFlight(t.name);
    const runner = await takeOff(flight, { keep });
    await flight.forget();
    const move = await t.deployment.beginSlotMove(t.name);
    try {
      await move.moveKeys(t.name);
      // Two renewals, since the first may have been sent before the move.
      for (let renewals = 0; renewals < 2; renewals++) {
        const left = await t.redis.pttl(t.name);
        const expiry = performance.now() + left;
        await until(async () => performance.now() + (await t.redis.pttl(t.name)) > expiry + 250);
      }
    } finally {
      await move.finish();
    }
    runner.finish('old');
    expect(await runner.result).to.equal('old');
    expect(await flight.run(() => 'new')).to.equal('new');
  });
});
