import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { useReplica } from '../support/replica.mjs';
import { take, untilListening, watched } from './support.mjs';
import { untilInLine } from '../support/line.mjs';

describe('a contended lock whose primary has a replica', () => {
  const fixture = useRedis();
  const patient = { responseTimeout: 25_000 };
  const counted = { ...patient, replicas: { count: 1, timeout: 20_000 } };
  const pair = useReplica(fixture);
  const { freezeReplica, thaw, untilWaitingForReplica } = pair;

  /** Has 64 tasks take turns, and counts those that started during the release before theirs. */
  async function earlyStartsOf(client) {
    const lock = client.getLock(fixture.name);
    let [isReleasing, earlyStarts, inside] = [false, 0, 0];
    client.on('acquired', () => (earlyStarts += isReleasing ? 1 : 0));
    const turn = async () => {
      const hold = await take(client, lock);
      expect(++inside).to.equal(1);
      await null;
      inside--;
      isReleasing = true;
      const release = hold.release();
      isReleasing = false;
      await release;
    };
    await Promise.all(Array.from({ length: 64 }, turn));
    expect(await pair.primary.call('exists', fixture.name)).to.equal(0);
    return earlyStarts;
  }

  it('starts the next local holder at once by default', async () => {
    const client = fixture.client(patient);
    // An early start needs a recent answer, which a busy machine does not always give.
    await until(async () => (await earlyStartsOf(client)) > 0);
  });

  it('does not pass the lock among local holders for ever without the replica', async () => {
    const lock = fixture.client(patient).getLock(fixture.name);
    let [turns, isOver] = [0, false];
    const tasks = Array.from({ length: 16 }, async () => {
      while (!isOver) await lock.withLock(() => turns++);
    });
    fixture.defer(() => ((isOver = true), Promise.all(tasks)));
    await until(() => turns > 200);
    await freezeReplica();
    await until(async () => {
      const before = turns;
      await untilWaitingForReplica();
      return turns === before;
    });
  });

  it('has every local holder acknowledged under a count of replicas', async () => {
    expect(await earlyStartsOf(fixture.client(counted))).to.equal(0);
  });

  for (const factory of ['getLock', 'getFairLock']) {
    it(`starts a direct grant through ${factory} only once the replica has it`, async () => {
      const [one, other] = [fixture.client(patient), fixture.client(patient)];
      const hold = (client) => take(client, client[factory](fixture.name));
      // After brief turns, a client without a replica would start on the message alone.
      const turns = async (client) => {
        for (let turn = 0; turn < 10; turn++) await (await hold(client)).release();
      };
      await Promise.all([turns(one), turns(other)]);
      const held = await hold(other);
      const call = watched(hold(one));
      await untilInLine(fixture, 1);
      await freezeReplica();
      await held.release();
      await untilWaitingForReplica();
      expect(call.isSettled).to.equal(false);
      thaw();
      const { owner } = await call;
      expect(await pair.replica.call('hkeys', fixture.name)).to.eql([owner]);
    });
  }

  for (const factory of ['getSemaphore', 'getPermitExpirableSemaphore']) {
    it(`serves a fair ${factory} in order, and nobody before the replica has it`, async () => {
      const semaphore = fixture.client(patient)[factory](fixture.name, { fair: true });
      await semaphore.trySetPermits(2);
      const calls = [0, 1, 2, 3].map(() => watched(semaphore.acquire()));
      const held = await Promise.all(calls.slice(0, 2));
      await freezeReplica();
      await semaphore.release(held[0]);
      await untilWaitingForReplica();
      expect(calls.map(({ isSettled }) => isSettled)).to.eql([true, true, false, false]);
      thaw();
      await calls[2];
      expect(calls[3].isSettled).to.equal(false);
    });
  }

  const asLock = (lockOf, options) => async (client, name) => {
    const hold = await take(client, lockOf(client, name), options);
    return () => hold.release();
  };
  const HANDED_OVER = {
    'a fixed lease': asLock((client, name) => client.getLock(name), { lease: 60_000 }),
    'a fenced lock': asLock((client, name) => client.getFencedLock(name)),
    async 'a permit'(client, name) {
      const semaphore = client.getPermitExpirableSemaphore(name, { permits: 1 });
      const id = await semaphore.acquire();
      return () => semaphore.release(id);
    },
  };

  for (const [setting, options] of Object.entries({ 'by default': patient, 'by count': counted })) {
    for (const [what, acquire] of Object.entries(HANDED_OVER)) {
      it(`hands over ${what} in one request, of which only the grant waits ${setting}`, async () => {
        const { client, proxy } = await fixture.faultyClient(options);
        const release = await acquire(client, fixture.name);
        const next = watched(acquire(client, fixture.name));
        await fixture.untilSubscribed();
        await untilListening(fixture, 1);
        await untilQuiet(client, proxy);
        await freezeReplica();
        const actions = new Set();
        proxy.onRequest = (text) => actions.add(/(handOver|release|acquire)\w* \d/.exec(text)?.[1]);
        await release();
        await untilWaitingForReplica();
        expect(next.isSettled).to.equal(false);
        expect([...actions].filter(Boolean)).to.eql(['handOver']);
        thaw();
        const releaseNext = await next;
        await releaseNext();
      });
    }
  }

  it('does not fail the releaser when the replica fails the successor', async () => {
    const { client, proxy } = await fixture.faultyClient({ replicas: { count: 1, timeout: 300 } });
    const lock = client.getFencedLock(fixture.name);
    const held = await take(client, lock);
    const next = watched(take(client, lock));
    await untilListening(fixture, 1);
    await untilQuiet(client, proxy);
    await freezeReplica();
    const events = [];
    for (const event of ['released', 'lost']) {
      client.on(event, ({ error }) => events.push([event, error?.code]));
    }
    const undone = new Promise((resolve) => {
      proxy.onRequest = (text) => /leaveLine/.test(text) && resolve();
    });
    await Promise.all([held.release(), undone]);
    expect(events).to.eql([['released', undefined]]);
    expect(next.isSettled).to.equal(false);
    thaw();
    expect((await next).token).to.be.above(held.token);
  });

  /** Resolves once the client's waiter is asleep: three round trips have passed without an attempt. */
  function untilQuiet(client, proxy) {
    return until(async () => {
      let isQuiet = true;
      proxy.onRequest = (text) => (isQuiet &&= !/acquire|subscribe/i.test(text));
      const other = client.getLock(`${fixture.name}other`);
      for (let trip = 0; trip < 3; trip++) await other.isLocked();
      return isQuiet;
    });
  }
});
