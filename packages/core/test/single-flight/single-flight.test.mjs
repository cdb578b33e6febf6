import { setTimeout as sleep } from 'node:timers/promises';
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
import { aborted, blockFor, failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { mustNotRun, takeOff, untilRefused } from './support/helpers.mjs';

const keep = 600_000;
const MIB = 1024 * 1024;

describe('single flight', () => {
  const t = useRedis();
  const open = (client = t.client()) => client.getSingleFlight(t.name);

  /** A call that Redis has refused. Its promise is wrapped, so that it is not awaited. */
  async function waiter(fn = mustNotRun, client = t.client(), options = undefined) {
    const result = open(client).run(fn, options);
    await untilRefused(open(client));
    return { result };
  }

  describe('who gets a result', () => {
    it('a waiter that looks only when the next flight is under way', async () => {
      const first = await takeOff(open());
      const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
      const slow = await waiter(mustNotRun, client);
      await untilAsleep(t);
      proxy.silence();
      first.finish('first');
      await first.result;
      await takeOff(open());
      proxy.restore();
      expect(await promptly(slow.result)).to.equal('first');
    });

    it('not a waiter of a later flight, although the earlier result is still in Redis', async () => {
      const first = await takeOff(open());
      const early = await waiter();
      first.finish('first');
      await early.result;
      const second = await takeOff(open());
      const late = await waiter();
      await untilAsleep(t);
      second.finish('second');
      expect(await late.result).to.equal('second');
      for (const key of await t.keys()) {
        // A call whose first refusal comes after its wait never shows that it has heard, and so
        // stays in `joined` for the runner's lease as well.
        const life = key.includes('joined') ? 60_000 : 30_000;
        expect(await t.redis.pttl(key), key).to.be.within(1, life);
      }
    });

    it('not a caller after keep, although the result stays for waiters', async () => {
      const runner = await takeOff(open(), { keep: 100 });
      const { result } = await waiter();
      runner.finish('old');
      await result;
      const flight = open();
      await until(async () => (await flight.run(() => 'new')) === 'new', 10_000);
      expect(await t.redis.get(`leasehold_result:{${t.name}}`)).to.equal('"old"');
    });

    it('a crowd, for whom Redis sends it once in each batch', async () => {
      const sent = async () => Number(/total_net_output_bytes:(\d+)/.exec(await t.redis.info())[1]);
      const client = t.client();
      const [ours, other] = [open(client), client.getSingleFlight(`${t.name}b`)];
      const large = 'x'.repeat(100_000);
      await ours.run(() => large, { keep });
      await other.run(() => 'other', { keep });
      const before = await sent();
      const flights = [...Array(500).fill(ours), other, ours, other];
      const results = await Promise.all(flights.map((flight) => flight.run(mustNotRun)));
      expect(
        results.every((result, at) => result === (flights[at] === ours ? large : 'other')),
      ).to.equal(true);
      expect((await sent()) - before).to.be.below(50 * large.length);
    });
  });

  describe('bad input', () => {
    it('is refused before anything runs', async () => {
      for (const bad of [-1, NaN, '100', null, Infinity]) {
        const { message } = await failsWith(
          'INVALID_ARGUMENT',
          open().run(mustNotRun, { keep: bad }),
        );
        expect(message).to.include('keep must be');
      }
      for (const args of [
        ['fn'],
        [mustNotRun, 100],
        [mustNotRun, { lease: 100 }],
        [mustNotRun, {}, 1],
      ])
        await failsWith('INVALID_ARGUMENT', open().run(...args));
      await failsWith('INVALID_ARGUMENT', () => t.client().getSingleFlight(''));
      expect(await t.keys()).to.eql([]);
    });

    const cycle = {};
    cycle.self = cycle;
    for (const [cause, value] of [
      ['circular', cycle],
      ['BigInt at "id"', { id: 1n }],
      ['NaN at "price"', { price: NaN }],
      ['it is a value of type Map', new Map([[1, 2]])],
      ['Function at "next"', { next() {} }],
      ['Promise at "0"', [Promise.resolve()]],
      ['undefined at "1"', [1, undefined]],
      ['no price yet', { toJSON: () => expect.fail('no price yet') }],
      [`at most 1 MiB of JSON, but has ${MIB + 2} bytes`, 'é'.repeat(MIB / 2)],
    ]) {
      it(`a result fails every caller, and nobody runs again: ${cause}`, async () => {
        const runner = await takeOff(open(), { keep });
        const next = await waiter();
        runner.finish(value);
        const errors = await Promise.all([
          failsWith('INVALID_ARGUMENT', runner.result),
          failsWith('INVALID_ARGUMENT', promptly(next.result)),
        ]);
        errors.push(await failsWith('INVALID_ARGUMENT', open().run(mustNotRun)));
        for (const { message } of errors) expect(message).to.include(cause);
        // A reader that knows only JSON must not take it for a result.
        const stored = await t.redis.get(`leasehold_result:{${t.name}}`);
        expect(() => JSON.parse(stored)).to.throw(SyntaxError);
      });
    }

    it('a result may have exactly 1 MiB, and toJSON applies for the runner too', async () => {
      expect(await open().run(() => 'x'.repeat(MIB - 2))).to.have.length(MIB - 2);
      const result = await open().run(() => ({ at: new Date(0), absent: undefined }));
      expect(result).to.eql({ at: '1970-01-01T00:00:00.000Z' });
    });

    it('a call from within its own function does not wait for itself', async () => {
      const client = t.client();
      await failsWith(
        'LOCK_ALREADY_HELD',
        open(client).run(() => open(client).run(mustNotRun)),
      );
      await failsWith(
        'INVALID_ARGUMENT',
        open(client).run((hold) => hold.handOff(1_000)),
      );
      expect(await t.keys()).to.eql([]);
    });

    it("an application's data is left alone", async () => {
      for await (const dump of applicationData(t, t.name)) {
        await failsWith('KEY_CONFLICT', open().run(mustNotRun));
        expect(await t.redis.dumpBuffer(t.name)).to.eql(dump);
      }
    });
  });

  describe('a wait that ends', () => {
    it('names the runner at its deadline, and obeys its signal and close()', async () => {
      const runner = await takeOff(open(), { note: 'refresh' });
      const client = t.client();
      await until(async () => (await client.inspect(t.name)).owners[0].note);
      const { message } = await failsWith(
        'LOCK_TIMEOUT',
        open(client).run(mustNotRun, { wait: 50 }),
      );
      expect(message).to.include(`pid ${process.pid}`).and.include('"refresh"');

      const controller = new AbortController();
      const { result } = await waiter(mustNotRun, client, { signal: controller.signal });
      controller.abort('gave up');
      expect(await result.catch((reason) => reason)).to.equal('gave up');
      await Promise.all([failsWith('CLIENT_CLOSED', open(client).run(mustNotRun)), client.close()]);
      runner.finish('done');
      expect(await runner.result).to.equal('done');
    });

    it('is an outage, and runs nothing, while Redis is away', async () => {
      const { client, proxy } = await t.faultyClient({ responseTimeout: 300 });
      proxy.goDown();
      await failsWith('REDIS_UNAVAILABLE', open(client).run(mustNotRun, { wait: 50 }));
    });

    it('gives back a flight that is granted after an abort', async () => {
      const { client, proxy } = await t.faultyClient();
      await open(client).run(() => 'loads the script');
      const controller = new AbortController();
      const { signal } = controller;
      const call = withRepliesHeld(proxy, () => open(client).run(mustNotRun, { signal }));
      await until(() => t.redis.exists(t.name));
      controller.abort('gave up');
      expect(await call.catch((reason) => reason)).to.equal('gave up');
      proxy.restore();
      expect(await promptly(open().run(() => 'next'))).to.equal('next');
    });
  });

  describe('faults', () => {
    for (const action of ['acquireInLine', 'land']) {
      it(`runs once when the reply to ${action} is lost`, async () => {
        const { client, proxy } = await t.faultyClient();
        await open(client).run(() => 'loads the script');
        let runs = 0;
        const run = () => open(client).run(() => ++runs, { keep });
        expect(await withReplyLost(proxy, action, run)).to.equal(1);
        expect(await run()).to.equal(1);
      });

      it(`ignores a late copy of ${action}`, async () => {
        const { client, proxy } = await t.faultyClient();
        await open(client).run(() => 'loads the script');
        const delayed = delayFirstCopy(t, proxy, action);
        await open(client).run(() => 'old', { keep: action === 'land' ? 50 : 0 });
        await until(async () => (await t.keys()).every((key) => key.includes('receipt')));
        await (
          await delayed
        )();
        expect((await t.keys()).filter((key) => !key.includes('receipt'))).to.eql([]);
      });
    }

    it('gives the result to a waiter whose first refusal was lost as the run ended', async () => {
      const runner = await takeOff(open());
      const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
      const other = await waiter();
      // A call that timed out on its first answer leaves an entry too.
      const hasUnheardRefusal = async () =>
        (await t.redis.hkeys(`leasehold_joined:{${t.name}}`)).some((it) =>
          it.startsWith(client.id),
        );
      const result = withRepliesHeld(proxy, () => open(client).run(mustNotRun));
      await until(hasUnheardRefusal);
      runner.finish('done');
      await Promise.all([runner.result, other.result]);
      proxy.cut();
      expect(await promptly(result)).to.equal('done');
    });

    it('keeps the result of a long run for a waiter of whom all word has lapsed', async () => {
      const runner = await takeOff(open(t.client({ watchdogTimeout: 5_000 })));
      const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
      const { result } = await waiter(mustNotRun, client);
      await untilAsleep(t);
      proxy.silence();
      await sleep(5_000);
      await t.redis.del(`leasehold_awaited:{${t.name}}`);
      runner.finish('done');
      await runner.result;
      proxy.restore();
      expect(await promptly(result)).to.equal('done');
    });

    it('gives the runner its result in an outage, and shares it afterwards', async () => {
      const { client, proxy } = await t.faultyClient({ responseTimeout: 300 });
      const runner = await takeOff(open(client));
      const { result } = await waiter();
      proxy.goDown();
      runner.finish('done');
      expect(await runner.result).to.equal('done');
      proxy.restore();
      expect(await promptly(result)).to.equal('done');
    });

    it('shares a result when Redis has filled up meanwhile', async () => {
      const runner = await takeOff(open(), { keep });
      const { result } = await waiter();
      await untilAsleep(t);
      await fillRedis(t);
      runner.finish('done');
      expect(await promptly(result)).to.equal('done');
    });

    it('shares nothing of a runner that was forced out, and wakes the next', async () => {
      const runner = await takeOff(open(), { keep });
      const next = await waiter(() => 'next', t.client(), { keep });
      await t.client().getLock(t.name).forceUnlock();
      expect(await promptly(next.result)).to.equal('next');
      await aborted(runner.hold.signal);
      runner.finish('half');
      await failsWith('LOCK_LOST', runner.result);
      expect(await open().run(mustNotRun)).to.equal('next');
    });

    it('shares nothing of a runner that maxHold stopped', async () => {
      const work = ({ signal }) => aborted(signal).then(() => 'half');
      await failsWith('LOCK_LOST', open().run(work, { keep, maxHold: 100 }));
      expect(await promptly(open().run(() => 'whole'))).to.equal('whole');
    });

    it('outlasts its lease, under maxStall also with a blocked loop', async () => {
      const work = () => {
        blockFor(2_500);
        return 'done';
      };
      await open(t.client({ watchdogTimeout: 1_500 })).run(work, { keep, maxStall: 20_000 });
      expect(await open().run(mustNotRun)).to.equal('done');
    });

    it('lands during a drain', async () => {
      const client = t.client();
      const runner = await takeOff(open(client), { keep });
      const closed = client.close({ drain: 30_000 });
      runner.finish('done');
      await promptly(closed);
      expect(await open().run(mustNotRun)).to.equal('done');
    });
  });

  describe('what others see', () => {
    it('events tell a run from a shared result', async () => {
      const client = t.client();
      const seen = [];
      for (const type of ['acquiring', 'acquired', 'notAcquired', 'released'])
        client.on(type, ({ kind, shared }) => seen.push([type, kind, shared]));
      await open(client).run(() => 1, { keep });
      await open(client).run(mustNotRun);
      expect(seen).to.eql([
        ['acquiring', 'flight', undefined],
        ['acquired', 'flight', undefined],
        ['released', 'flight', undefined],
        ['acquiring', 'flight', undefined],
        ['notAcquired', 'flight', true],
      ]);
    });

    it('inspect and list show the runner and its waiters', async () => {
      const client = t.client();
      const runner = await takeOff(open());
      const waits = [open(client).run(mustNotRun), open(client).run(mustNotRun)];
      await until(async () => (await client.inspect(t.name)).waiters.processes[0]?.count === 2);
      expect((await client.inspect(t.name)).owners[0].id).to.equal(runner.hold.owner);
      expect(await namesOf(client.list(`${t.name}*`))).to.eql([t.name]);
      runner.finish();
      await Promise.all(waits);
    });

    it('a flight and a lock that wait for each other are a deadlock', async () => {
      const [ours, theirs] = [t.client(), t.client()];
      const lockName = `${t.name}lock`;
      const reported = Promise.race(
        [ours, theirs].map((client) => new Promise((resolve) => client.on('deadlock', resolve))),
      );
      const controller = new AbortController();
      const { signal } = controller;
      const stuck = theirs.getLock(lockName).withLock(async () => {
        const flying = ours.thread(() =>
          open(ours).run(() => ours.getLock(lockName).withLock(() => 'free again')),
        );
        await until(() => t.redis.exists(t.name));
        await open(theirs)
          .run(mustNotRun, { signal })
          .catch(() => undefined);
        return { flying };
      });
      const { cycle } = await promptly(reported);
      expect(cycle.map(({ name }) => name)).to.have.members([t.name, lockName]);
      controller.abort();
      expect(await (await stuck).flying).to.equal('free again');
    });
  });
});
