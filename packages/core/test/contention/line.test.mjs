// What every primitive on the waiting line must do.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { overhear } from '../support/holds.mjs';
import { lineKey, placesIn, untilInLine } from '../support/line.mjs';
import { callsOn, jain, take, watched } from './support.mjs';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const FAILED = new Error('The work failed');

const ofLock = (kind, open) => ({
  kind,
  open: (client, name) => (work, options) => open(client, name).withLock(work, options),
});
const ofPermits = (options) => ({
  kind: 'permits',
  isCounter: true,
  open: (client, name) => (work, more) =>
    client.getPermitExpirableSemaphore(name, options).withPermit(work, more),
});
const ofSemaphore = (options) => ({
  kind: 'semaphore',
  isCounter: true,
  open:
    (client, name) =>
    async (work, more = {}) => {
      const semaphore = client.getSemaphore(name, options);
      await semaphore.acquire(more);
      await work();
      await semaphore.release(more.permits);
    },
});

/** `open` gives a function that runs some work in its turn. */
const PRIMITIVES = {
  'plain lock': ofLock('lock', (client, name) => client.getLock(name)),
  'fair lock': ofLock('lock', (client, name) => client.getFairLock(name)),
  'write lock': ofLock('read-write', (client, name) => client.getReadWriteLock(name).writeLock()),
  'expirable semaphore': ofPermits({}),
  'fair expirable semaphore': ofPermits({ fair: true }),
  semaphore: ofSemaphore({}),
  'fair semaphore': ofSemaphore({ fair: true }),
  'flight that fails': {
    kind: 'flight',
    open: (client, name) => (work, options) =>
      client
        .getSingleFlight(name)
        .run(async () => (await work(), Promise.reject(FAILED)), options)
        .catch((error) => (error === FAILED ? undefined : Promise.reject(error))),
  },
};

describe('the waiting line', () => {
  const fixture = useRedis();
  const newClient = () => fixture.client({ responseTimeout: 20_000, maxStall: 0 });

  /** Takes a turn and stays in it. Gives a function that ends it. */
  function enter(run, options) {
    return new Promise((resolve, reject) => {
      const turn = run(() => new Promise((leave) => resolve(() => (leave(), turn))), options);
      turn.catch(reject);
    });
  }

  for (const [title, { kind, isCounter, open }] of Object.entries(PRIMITIVES)) {
    describe(`of the ${title}`, () => {
      const party = (client = newClient()) => open(client, fixture.name);
      const setUp = () => isCounter && fixture.redis.set(fixture.name, 1);
      beforeEach(setUp);

      /** Puts each party in line behind a holder. Gives what lets them go, and resolves with their order. */
      async function lineUp(parties, work = nextTurn) {
        const leave = await enter(party());
        const [served, calls] = [[], []];
        for (const [index, run] of parties.entries()) {
          calls.push(run(() => (served.push(index), work())));
          await untilInLine(fixture, index + 1, kind);
        }
        return () => Promise.all([leave(), ...calls]).then(() => served);
      }

      it('serves clients in order of arrival', async () => {
        const letGo = await lineUp(times(5, () => party()));
        expect(await letGo()).to.eql([0, 1, 2, 3, 4]);
      });

      it('gives 40 clients even shares, at no more commands a turn than 10 take', async () => {
        async function commandsPerTurn(parties) {
          const shares = parties.map(() => 0);
          const turns = 10 * parties.length;
          let [taken, before, after] = [-2 * parties.length, undefined, undefined];
          const work = async (index) => {
            if (++taken === 0) before = await callsOn(fixture);
            if (taken > 0 && taken <= turns) shares[index]++;
            if (taken === turns) after = await callsOn(fixture);
            await nextTurn();
          };
          const letGo = await lineUp(
            parties.map((run, index) => async () => {
              while (taken < turns) await run(() => work(index));
            }),
          );
          await letGo();
          expect(jain(shares), shares.join()).to.be.above(0.9);
          return (after.commands - before.commands) / turns;
        }
        const parties = times(40, () => party());
        const few = await commandsPerTurn(parties.slice(0, 10));
        // Waking every client for each turn would make it four times as many.
        expect(await commandsPerTurn(parties)).to.be.below(2 * few);
      });

      it('is not held up by a place that nobody waits in, though its client lives on', async () => {
        const client = newClient();
        const letGo = await lineUp([party(client)]);
        const [real] = await fixture.redis.zrangebyscore(lineKey(fixture, kind), 1, '+inf');
        const [id, owner, ...rest] = real.split(' ');
        const forgotten = owner.replace(/.$/, (last) => (last === '0' ? '1' : '0'));
        await fixture.redis.zadd(lineKey(fixture, kind), 1, [id, forgotten, ...rest].join(' '));
        expect(await letGo()).to.eql([0]);
      });

      it('leaves no place behind when an attempt that is sent again wins', async () => {
        // The fixture connects it by looking at the name as a lock, which a counter is not.
        await fixture.redis.del(fixture.name);
        const { client, proxy } = await fixture.faultyClient({ responseTimeout: 20_000 });
        await setUp();
        const leave = await enter(party());
        const dropped = proxy.dropReplyTo(/ joins/);
        const entering = enter(party(client));
        await dropped;
        proxy.silence();
        await leave();
        proxy.restore();
        const leaveToo = await entering;
        await until(async () => (await placesIn(fixture, kind)).length === 0);
        await leaveToo();
        await party()(nextTurn, { wait: 0 });
      });

      it('does not call it busy while it is on offer to a subscriber that never competes', async () => {
        const channel = { 'read-write': 'redisson_rwlock' }[kind] ?? 'redisson_lock__channel';
        await overhear(fixture, `${isCounter ? 'redisson_sc' : channel}:{${fixture.name}}`);
        const leave = await enter(party());
        const waiter = watched(party()(nextTurn, { wait: 1_500 }));
        await untilInLine(fixture, 1, kind);
        // An offer that ends only after the wait does, written as a release would write it.
        const key = lineKey(fixture, kind);
        const [header] = await fixture.redis.zrangebyscore(key, 0, 0);
        const now = Date.now();
        const offer = [header.split(' ')[0], 0, 0, now, 0, 0, now + 3_500, 1, 0].join(' ');
        await fixture.redis.multi().zremrangebyscore(key, 0, 0).zadd(key, 0, offer).exec();
        await leave();
        await waiter;
      });
    });
  }

  it('costs the callers of a flight that fails as many commands each among 400 as among 50', async () => {
    async function commandsEach(count) {
      const parties = times(2, () =>
        PRIMITIVES['flight that fails'].open(newClient(), fixture.name),
      );
      const before = await callsOn(fixture);
      await Promise.all(times(count, (index) => parties[index % 2](nextTurn)));
      return ((await callsOn(fixture)).commands - before.commands) / count;
    }
    const few = await commandsEach(50);
    expect(await commandsEach(400)).to.be.below(1.5 * few);
  });

  for (const title of ['semaphore', 'expirable semaphore']) {
    const { kind } = PRIMITIVES[title];
    const party = (order, client = newClient()) =>
      PRIMITIVES[order + title].open(client, fixture.name);

    it(`of the ${title} serves a small request behind a large one, after Redis has lost both places`, async () => {
      const client = newClient();
      await fixture.redis.set(fixture.name, 3);
      const leave = await enter(party(''));
      await enter(party(''), { permits: 2 });
      watched(party('', client)(expect.fail, { permits: 3 }));
      await untilInLine(fixture, 1, kind);
      const small = party('', client)(nextTurn);
      await untilInLine(fixture, 2, kind);

      await fixture.redis.del(lineKey(fixture, kind));
      await fixture.redis.publish(lineKey(fixture, kind), '0');
      await untilInLine(fixture, 2, kind);
      await Promise.all([leave(), small]);
    });

    describe(`of a fair ${title}`, () => {
      beforeEach(() => fixture.redis.set(fixture.name, 3));

      for (const where of ['its own client', 'another client']) {
        it(`lets no small request of ${where} pass a large one`, async () => {
          const client = newClient();
          const small = party('fair ', where === 'its own client' ? client : newClient());
          const leave = await enter(small);
          const served = [];
          const calls = [party('fair ', client)(() => served.push('large'), { permits: 3 })];
          await untilInLine(fixture, 1, kind);
          calls.push(small(() => served.push('small')));
          await untilInLine(fixture, 2, kind);
          const hurried = await small(expect.fail, { wait: 0 }).catch(({ code }) => code);
          expect([hurried, served]).to.eql(['LOCK_TIMEOUT', []]);
          await Promise.all([leave(), ...calls]);
          expect(served).to.eql(['large', 'small']);
        });
      }

      it('holds back a waiter that is not fair, and lets it in when the large one gives up', async () => {
        const leave = await enter(party(''));
        const controller = new AbortController();
        const large = party('fair ')(expect.fail, { permits: 3, signal: controller.signal });
        await untilInLine(fixture, 1, kind);
        const small = watched(party('')(nextTurn));
        await untilInLine(fixture, 2, kind);
        expect(small.isSettled).to.equal(false);
        controller.abort('enough');
        expect(await large.catch(String)).to.equal('enough');
        await small;
        await leave();
      });

      it('serves as many at once as there is room for', async () => {
        const run = party('fair ');
        const leave = await enter(party('fair '), { permits: 3 });
        const entering = times(4, () => watched(enter(run)));
        await untilInLine(fixture, 4, kind);
        await leave();
        const inside = await Promise.all(entering.slice(0, 3));
        expect(entering[3].isSettled).to.equal(false);
        await Promise.all(inside.map((leaveToo) => leaveToo()));
        await entering[3].then((leaveToo) => leaveToo());
      });
    });

    it(`costs the waiters of a fair ${title} as many commands each among 200 as among 50`, async () => {
      const run = party('fair ');
      async function commandsEach(count) {
        await fixture.redis.set(fixture.name, 15);
        const before = await callsOn(fixture);
        await Promise.all(times(count, () => run(nextTurn, { permits: 10 })));
        return ((await callsOn(fixture)).commands - before.commands) / count;
      }
      const few = await commandsEach(50);
      expect(await commandsEach(200)).to.be.below(1.5 * few);
    });

    it(`lets a small request for a ${title} that is not fair pass a large one`, async () => {
      await fixture.redis.set(fixture.name, 3);
      const leave = await enter(party(''));
      const large = watched(party('')(nextTurn, { permits: 3 }));
      await untilInLine(fixture, 1, kind);
      await party('')(nextTurn);
      expect(large.isSettled).to.equal(false);
      await Promise.all([leave(), large]);
    });
  }

  for (const [held, wanted] of [
    [1, 2],
    [3, 1],
  ]) {
    it(`wakes others for what is left when a holder of ${held} hands over to a waiter for ${wanted}`, async () => {
      await fixture.redis.set(fixture.name, held + 1);
      const [a, b, c] = times(3, () =>
        PRIMITIVES['expirable semaphore'].open(newClient(), fixture.name),
      );
      await enter(c);
      const leave = await enter(a, { permits: held });
      watched(enter(a, { permits: wanted }));
      await untilInLine(fixture, 1, 'permits');
      watched(enter(b));
      await untilInLine(fixture, 2, 'permits');
      await leave();
      expect(await placesIn(fixture, 'permits')).to.have.length(wanted > held ? 1 : 0);
    });
  }

  it("wakes a writer for the end of the read minHold that a writer's release leaves", async () => {
    const { redis, name } = fixture;
    const [pair, line] = [newClient().getReadWriteLock(name), lineKey(fixture, 'read-write')];
    const listener = fixture.connect();
    const heard = [];
    await listener.on('message', (_, message) => heard.push(message)).subscribe(line);
    // On a slow machine the minHold can end before the release, which then shows nothing.
    await until(async () => {
      const client = newClient();
      const write = await pair.writeLock().lock();
      const call = take(client, client.getReadWriteLock(name).writeLock());
      await untilInLine(fixture, 1, 'read-write');
      const read = await pair.readLock().lock({ hold: write, minHold: 900 });
      await read.release();
      await listener.ping();
      heard.length = 0;
      await write.release();
      const wasRead = await redis.hexists(name, `${read.owner}:released`);
      await listener.ping();
      if (wasRead) expect(Math.min(...heard.map((each) => parseInt(each)))).to.be.within(0, 901);
      await (await call).release();
      return wasRead;
    }, 30_000);
  });

  it('holds no reader back for a holder of ours that listens for the loss of its hold', async () => {
    const client = await fixture.clientWithout('client');
    const readLock = (of) => of.getReadWriteLock(fixture.name).readLock();
    const { signal } = await take(client, readLock(client));
    await until(async () => (await fixture.channels()).some((it) => it.startsWith('redisson_rw')));
    await readLock(newClient()).withLock(async () => {
      expect(await fixture.redis.exists(lineKey(fixture, 'read-write'))).to.equal(0);
    });
    expect(signal.aborted).to.equal(false);
  });
});
