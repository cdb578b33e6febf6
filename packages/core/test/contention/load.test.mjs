import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import fc from 'fast-check';
import { FirstFit } from '../../dist/util/first-fit.js';
import { useRedis } from '../support/fixture.mjs';
import { callsOn, jain, take } from './support.mjs';
import { addAbsentWaiter, placesIn, untilInLine } from '../support/line.mjs';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('what contention costs, and who is served', () => {
  const fixture = useRedis();
  const newClient = () => fixture.client({ responseTimeout: 20_000 });

  /** Runs each party's turns in a loop, and counts from when all have had one. */
  async function compete(parties, tasksEach, grants) {
    const shares = parties.map(() => 0);
    const started = new Set();
    let [counted, before] = [0, undefined];
    const tasks = parties.flatMap((inTurn, index) =>
      times(tasksEach, async () => {
        const section = async () => {
          if (started.add(index).size === parties.length) {
            await (before ??= callsOn(fixture));
            if (counted++ < grants) shares[index]++;
          }
          await fixture.redis.ping();
        };
        while (counted < grants) await inTurn(section);
      }),
    );
    await Promise.all(tasks);
    const scripts = (await callsOn(fixture)).scripts - (await before).scripts;
    return { shares, scriptsPerGrant: scripts / counted };
  }

  for (const factory of ['getLock', 'getFairLock']) {
    const party = () => {
      const lock = newClient()[factory](fixture.name);
      return (section) => lock.withLock(section);
    };

    it(`${factory}: 20 clients have even shares, at no more than 4 scripts a grant`, async () => {
      const { shares, scriptsPerGrant } = await compete(times(20, party), 1, 1_000);
      expect(jain(shares), shares.join()).to.be.above(0.9);
      expect(scriptsPerGrant).to.be.at.most(4);
    });

    it(`${factory}: 50 clients in one process have even shares`, async () => {
      const { shares } = await compete(times(50, party), 1, 1_000);
      expect(jain(shares), shares.join()).to.be.above(0.9);
    });
  }

  for (const [factory, inTurn] of [
    ['getPermitExpirableSemaphore', (semaphore, section) => semaphore.withPermit(section)],
    [
      'getSemaphore',
      (semaphore, section) =>
        semaphore
          .acquire()
          .then(section)
          .then(() => semaphore.release()),
    ],
  ]) {
    for (const tasks of [4, 16]) {
      it(`${factory}: two clients of ${tasks} tasks share four permits evenly`, async () => {
        const semaphores = times(2, () => newClient()[factory](fixture.name));
        await semaphores[0].trySetPermits(4);
        const parties = semaphores.map((semaphore) => (section) => inTurn(semaphore, section));
        const { shares } = await compete(parties, tasks, 4_000);
        expect(jain(shares), shares.join()).to.be.above(0.9);
      });
    }

    it(`${factory}: a client that stands in line and never comes holds up nobody`, async () => {
      const semaphore = newClient()[factory](fixture.name);
      await semaphore.trySetPermits(1);
      const kind = factory === 'getSemaphore' ? 'semaphore' : 'permits';
      await addAbsentWaiter(fixture, { kind, order: 'loose' });
      await inTurn(semaphore, async () => expect(await placesIn(fixture, kind)).to.eql([]));
    });

    it(`${factory}: serves waiters of many sizes in order, among those that fit`, async () => {
      const semaphore = newClient()[factory](fixture.name);
      await semaphore.trySetPermits(0);
      const served = [];
      const calls = [9, 3, 5, 2, 1].map((permits) =>
        semaphore.acquire({ permits }).then(() => served.push(permits)),
      );
      await fixture.untilSubscribed();
      // Order decides who gets scarce permits. Waiters that all fit may resolve in any order.
      for (const winners of [[3, 2, 1], [9], [5]]) {
        await semaphore.addPermits(winners.reduce((sum, permits) => sum + permits));
        await until(() => served.length >= winners.length);
        expect(served.splice(0)).to.have.members(winners);
      }
      await Promise.all(calls);
    });
  }

  it('costs each waiter of another size no more commands among 1,000 than among 100', async () => {
    async function commandsEach(count) {
      const semaphore = newClient().getSemaphore(fixture.name + count);
      await semaphore.trySetPermits(count);
      const before = await callsOn(fixture);
      await Promise.all(
        times(count, async (index) => {
          const permits = ((index * 37) % count) + 1;
          await semaphore.acquire(permits);
          await nextTurn();
          await semaphore.release(permits);
        }),
      );
      return ((await callsOn(fixture)).commands - before.commands) / count;
    }
    const few = await commandsEach(100);
    expect(await commandsEach(1_000)).to.be.below(1.5 * few);
  });

  it('has only the first of 200 idle fair waiters keep its place, and lists them all', async () => {
    const holder = newClient();
    const hold = await take(holder, holder.getFairLock(fixture.name));
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 20_000 });
    const served = [];
    const calls = times(200, (index) =>
      client.getFairLock(fixture.name).withLock(() => served.push(index)),
    );
    await untilInLine(fixture, 200);
    const attempts = [];
    proxy.onRequest = (text) => {
      for (const [, count] of text.matchAll(/acquireInLine \d+ \d+ (\d+)/g)) attempts.push(count);
    };
    await until(() => attempts.length >= 3);
    expect(new Set(attempts)).to.eql(new Set(['1']));
    expect((await holder.inspect(fixture.name)).waiters.queued).to.have.length(200);
    await hold.release();
    await Promise.all(calls);
    expect(served).to.eql(times(200, (index) => index));
  });
});

describe('FirstFit', () => {
  it('finds what a walk along the list would', () => {
    const size = fc.integer({ min: 1, max: 20 });
    const step = fc.tuple(
      fc.constantFrom('push', 'push', 'resize', 'delete'),
      fc.nat(),
      size,
      size,
    );
    const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
      const [index, list] = [new FirstFit(60), []];
      for (const [action, pick, newSize, limit] of steps) {
        const item = list[pick % list.length];
        if (action === 'push' || item === undefined)
          index.push(list[list.push({ size: newSize }) - 1], newSize);
        else if (action === 'resize') index.resize(item, (item.size = newSize));
        else index.delete(list.splice(list.indexOf(item), 1)[0]);
        expect(index.first(limit)).to.equal(list.find((each) => each.size <= limit));
      }
    });
    fc.assert(property, { seed: 12 });
  });
});
