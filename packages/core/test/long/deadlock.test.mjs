import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { commandsOn, KINDS, messageFrom } from './support.mjs';

/** Has each flow take its first lock, and once all have, wait for its second. Gives their outcomes. */
function cross(pairs, options) {
  let missing = pairs.length;
  return pairs.map(([held, wanted]) =>
    held
      .withLock(async () => {
        missing--;
        await until(() => missing === 0);
        return wanted.withLock(() => 'granted', options);
      })
      .catch((error) => error.code ?? error),
  );
}

function cyclesOf(...clients) {
  const cycles = [];
  for (const client of clients) client.on('deadlock', ({ cycle }) => cycles.push(cycle));
  return cycles;
}

const ring = (locks) => locks.map((lockOf, at) => [lockOf(at), lockOf((at + 1) % locks.length)]);

describe('a deadlock across processes', () => {
  const fixture = useRedis();

  async function crossers(modes) {
    const names = modes.map((_, at) => `${fixture.name}${at}`);
    const script = new URL('children/crosser.mjs', import.meta.url);
    const children = modes.map((onDeadlock, at) =>
      fixture.fork(script, { holds: names[at], wants: names[(at + 1) % names.length], onDeadlock }),
    );
    await Promise.all(children.map(messageFrom));
    const heard = children.map((child) => {
      const news = {};
      child.on('message', (message) => Object.assign(news, message)).send('go');
      return news;
    });
    return { names, children, heard };
  }

  for (const size of [2, 3]) {
    it(`of ${size} is reported to each, and fails no wait`, async () => {
      const { names, children, heard } = await crossers(Array(size).fill('report'));
      await until(() => heard.every(({ cycle }) => cycle));
      heard.forEach(({ cycle, outcome }, own) => {
        expect(outcome).to.equal(undefined);
        const steps = cycle.map(({ name, waitsFor, note, process }) => [
          name,
          waitsFor,
          note,
          process.pid,
        ]);
        const expected = names.map((_, step) => {
          const at = (own + step) % size;
          return [names[at], names[(at + 1) % size], `has ${names[at]}`, children[at].pid];
        });
        expect(steps).to.deep.equal(expected);
      });
    });
  }

  it('costs exactly one wait, of a client that asked for that', async () => {
    const { heard } = await crossers([' Reject', 'report', 'reject']);
    await until(() => heard.every(({ outcome }) => outcome));
    expect(heard.map(({ outcome }) => outcome)).to.have.members(['DEADLOCK', 'granted', 'granted']);
    expect(heard[1].outcome).to.equal('granted');
  });
});

for (const topology of ['single', 'cluster', 'twemproxy']) {
  describe(`a deadlock on ${topology}`, () => {
    const fixture = useRedis(topology);

    it('is broken once, through every kind of lock, and leaves no key', async () => {
      const clients = [1, 2].map(() => fixture.client({ onDeadlock: 'reject', keyPrefix: 'p:' }));
      const cycles = cyclesOf(...clients);
      const kinds = ['lock', 'fair', 'spin', 'read', 'write'];
      const pairs = kinds.map((kind, at) => {
        const next = kinds[(at + 1) % kinds.length];
        const lockOf = (sort, name) => KINDS[sort](clients[at % 2], fixture.name + name);
        return [lockOf(kind, kind), lockOf(next === 'read' ? 'write' : next, next)];
      });
      const outcomes = await Promise.all(cross(pairs));
      expect(outcomes.filter((outcome) => outcome !== 'granted')).to.deep.equal(['DEADLOCK']);
      expect(cycles[0].map(({ name }) => name)).to.have.members(
        kinds.map((kind) => fixture.name + kind),
      );
      await until(async () => (await fixture.keys()).length === 0);
    });
  });
}

describe('deadlock detection', () => {
  const fixture = useRedis();
  const locksOf = (client) => (letter) => client.getLock(fixture.name + letter);
  const rounds = (commands) => commands.filter((each) => / clock /.test(each)).length;

  it('reports a cycle within a process once, however long it stands', async () => {
    const client = fixture.client();
    const [cycles, lock] = [cyclesOf(client), locksOf(client)];
    const stop = new AbortController();
    const flows = cross(ring([lock, lock]), { signal: stop.signal });
    await until(() => cycles.length > 0);
    const commands = await commandsOn(fixture);
    await until(() => rounds(commands) >= 2);
    expect(cycles).to.have.length(1);
    stop.abort('stopped');
    expect(await Promise.all(flows)).to.deep.equal(['stopped', 'stopped']);
  });

  it('finds a flow that waits for itself through another client, and says what to do', async () => {
    const [one, other] = [fixture.client(), fixture.client({ onDeadlock: 'reject' })];
    const work = () => failsWith('DEADLOCK', other.getLock(fixture.name).lock());
    const { message } = await one.getLock(fixture.name).withLock(work);
    expect(message).to.include(`the holder of "${fixture.name}" waits for "${fixture.name}"`);
  });

  for (const reentry of ['implicit', 'explicit']) {
    it(`breaks a cycle of withLock and one of bare locks, under ${reentry} re-entry`, async () => {
      const lock = locksOf(fixture.client({ onDeadlock: 'reject', reentry }));
      async function bare(held, wanted) {
        await held.lock();
        try {
          await until(() => wanted.isLocked());
          return await wanted.withLock(() => 'granted');
        } catch (error) {
          return error.code;
        } finally {
          await held.unlock();
        }
      }
      const bareFlows = [bare(lock('a'), lock('b')), bare(lock('b'), lock('a'))];
      for (const flows of [cross(ring([lock, lock])), bareFlows]) {
        expect(await Promise.all(flows)).to.have.members(['DEADLOCK', 'granted']);
      }
    });

    it(`takes no wait that its holder does not await for a cycle, under ${reentry} re-entry`, async () => {
      const client = fixture.client({ onDeadlock: 'reject', reentry });
      const [cycles, lock] = [cyclesOf(client), locksOf(client)];
      const waits = [];
      const crossing = (held, wanted) =>
        lock(held).withLock(async () => {
          await until(() => lock(wanted).isLocked());
          waits.push(
            lock(wanted)
              .withLock(() => 'granted')
              .catch(({ code }) => code),
          );
          // A cycle is reported within about three seconds.
          await sleep(4_000);
        });
      await Promise.all([crossing('a', 'b'), crossing('b', 'a')]);
      expect([await Promise.all(waits), cycles]).to.deep.equal([['granted', 'granted'], []]);
    });
  }

  it("sees a multi-lock's earlier members", async () => {
    const client = fixture.client({ onDeadlock: 'reject' });
    const lock = locksOf(client);
    const outcome = (flow) => flow.then(() => 'granted').catch(({ code }) => code);
    let multi;
    const work = async () => {
      const group = client.getMultiLock(lock('a'), lock('b'));
      multi = outcome(client.thread(() => group.withLock(() => 1)));
      await until(() => lock('a').isLocked());
      return lock('a').withLock(() => 1);
    };
    const single = await outcome(lock('b').withLock(work));
    expect([single, await multi]).to.have.members(['DEADLOCK', 'granted']);
  });

  it("reports a cycle through what a thread's helpers took, but cannot be sure enough to reject", async () => {
    const client = fixture.client({ onDeadlock: 'reject' });
    const [cycles, lock] = [cyclesOf(client), locksOf(client)];
    const helper = async (letter) => void (await lock(letter).lock());
    const crossing = (held, wanted) =>
      client.thread(async () => {
        await helper(held);
        await until(() => lock(wanted).isLocked());
        return lock(wanted).tryLock(2_800);
      });
    expect(await Promise.all([crossing('a', 'b'), crossing('b', 'a')])).to.deep.equal([
      false,
      false,
    ]);
    expect(cycles).to.have.length(1);
  });

  it("takes no thread's parallel branches for a cycle", async () => {
    const client = fixture.client({ onDeadlock: 'reject' });
    const [cycles, lock] = [cyclesOf(client), locksOf(client)];
    const branches = (held, wanted) =>
      client.thread(() =>
        Promise.all([
          lock(held).withLock(() => sleep(2_500)),
          until(() => lock(wanted).isLocked()).then(() => lock(wanted).withLock(() => 1)),
        ]),
      );
    await Promise.all([branches('a', 'b'), branches('b', 'a')]);
    expect(cycles).to.deep.equal([]);
  });

  it('posts a bounded number of notices, however many calls wait', async () => {
    const client = fixture.client();
    const lock = locksOf(client);
    await client.thread(() => lock('wanted').lock());
    const nested = (_, at) => lock(at).withLock(() => lock('wanted').lock());
    void Promise.allSettled(Array.from({ length: 1_500 }, nested));
    const notices = async () => (await fixture.redis.keys('leasehold_blocked*')).length;
    await until(async () => (await notices()) >= 1_000);
    const commands = await commandsOn(fixture);
    await until(() => rounds(commands) >= 2);
    expect(await notices()).to.be.at.most(1_000);
  });

  it('raises no alarm for a long chain, or for heavy contention in one order', async () => {
    const clients = [1, 2, 3].map(() => fixture.client({ onDeadlock: 'reject' }));
    const cycles = cyclesOf(...clients);
    const lock = (at) => locksOf(clients[at % 3]);
    const end = await clients[0].thread(() => lock(0)(60).lock());
    const chain = cross(Array.from({ length: 60 }, (_, at) => [lock(at)(at), lock(at)(at + 1)]));
    const crowd = Array.from({ length: 60 }, (_, at) =>
      lock(at)(`own${at}`).withLock(() =>
        lock(at)('x').withLock(() => lock(at)('y').withLock(() => sleep(40, 'granted'))),
      ),
    );
    const commands = await commandsOn(fixture);
    await until(() => rounds(commands) >= 9);
    await end.release();
    expect(new Set(await Promise.all([...chain, ...crowd]))).to.deep.equal(new Set(['granted']));
    expect(cycles).to.deep.equal([]);
  });

  for (const stepBack of [0, 5_000]) {
    it(`raises none for a wait that has ended, though its notice is still there${stepBack ? " and Redis's clock has stepped back" : ''}`, async () => {
      const { client: gone, proxy } = await fixture.faultyClient();
      const client = fixture.client({ onDeadlock: 'reject' });
      const cycles = cyclesOf(client);
      const stop = new AbortController();
      const work = async () => {
        const waits = () =>
          locksOf(gone)('b')
            .lock({ signal: stop.signal })
            .catch(() => sleep(60_000, 0, { ref: false }));
        void client.thread(() => locksOf(gone)('a').withLock(waits)).catch(() => undefined);
        const key = await until(async () =>
          (await fixture.keys()).find((each) => each.includes('blocked')),
        );
        proxy.silence();
        stop.abort();
        // A step back leaves the notice with a time that is still to come.
        const [[field, notice]] = Object.entries(await fixture.redis.hgetall(key));
        await fixture.redis.hset(
          key,
          field,
          notice.replace(/(?<="seenAt":)\d+/, (time) => Number(time) + stepBack),
        );
        await failsWith('LOCK_TIMEOUT', locksOf(client)('a').lock({ wait: 3_000 }));
      };
      await locksOf(client)('b').withLock(work);
      expect(cycles).to.deep.equal([]);
    });
  }

  it('does not search for a wait of under a second', async () => {
    const client = fixture.client({ onDeadlock: 'reject' });
    const lock = locksOf(client);
    await client.thread(() => lock('b').lock());
    const commands = await commandsOn(fixture);
    for (let turn = 0; turn < 3; turn++) await lock('a').withLock(() => lock('b').tryLock(450));
    expect(commands.join()).not.to.match(/ clock |leasehold_blocked/);
  });

  it('refuses an unknown mode', async () => {
    const { message } = await failsWith('INVALID_ARGUMENT', () =>
      fixture.client({ onDeadlock: 'kill' }),
    );
    expect(message).to.include("'report', 'reject'");
  });
});
