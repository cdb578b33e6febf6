import { Locked } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { KINDS, rivalOf, take } from './support.mjs';

describe('maxHold', () => {
  const fixture = useRedis();

  it('aborts a hung task, and then frees its lock for a waiter', async () => {
    const [client, other] = [fixture.client(), fixture.client()];
    const check = async ([kind, lockOf]) => {
      const name = fixture.name + kind;
      const hold = await take(client, lockOf(client, name), { maxHold: 300 });
      const { signal } = hold;
      // The lease is 30 s, so only a release can let it in this soon.
      const hadHeard = rivalOf(kind)(other, name).withLock(() => signal.aborted, { wait: 10_000 });
      expect(await hadHeard, kind).to.equal(true);
      expect(signal.reason.message).to.include('maxHold');
      await failsWith('LOCK_LOST', hold.release());
    };
    await Promise.all(Object.entries(KINDS).map(check));
  });

  it('is renewed until then, and is over by then even under a blocked loop', async () => {
    const hold = await fixture
      .client({ watchdogTimeout: 900 })
      .getLock(fixture.name)
      .lock({ maxHold: 2_000 });
    const end = performance.now() + 2_000;
    await until(() => performance.now() > end - 700);
    expect(hold.isValid).to.equal(true);
    blockFor(end - performance.now());
    expect(hold.signal.reason.message).to.include('maxHold');
  });

  it('cuts a longer fixed lease short, and refuses an extension past it', async () => {
    const lock = fixture.client().getLock(fixture.name);
    const hold = await lock.lock({ lease: 60_000, maxHold: 500 });
    expect((await failsWith('INVALID_ARGUMENT', hold.extend(5_000))).message).to.include('maxHold');
    await aborted(hold.signal);
    await until(async () => !(await lock.isLocked()));
  });

  it('of an inner level ends the whole hold, but only while that level lasts', async () => {
    const lock = fixture.client().getLock(fixture.name);
    const outer = await lock.lock();
    await lock.withLock(() => undefined, { maxHold: 300 });
    blockFor(350);
    expect(outer.isValid).to.equal(true);
    const hung = lock.withLock(({ signal }) => aborted(signal), { maxHold: 100 });
    await failsWith('LOCK_LOST', hung);
    expect(outer.isValid).to.equal(false);
  });

  it('counts from the grant of a whole group', async () => {
    const [client, other] = [fixture.client(), fixture.client()];
    const [a, b] = ['a', 'b'].map((member) => client.getLock(fixture.name + member));
    await take(other, other.getLock(b.name), { lease: 600 });
    const acquired = [];
    client.on('acquired', ({ name }) => acquired.push(name));
    const hold = await client.getMultiLock(a, b).lock({ maxHold: 300 });
    expect(acquired).to.deep.equal([a.name, b.name]);
    await failsWith('INVALID_ARGUMENT', hold.extend(5_000));
    expect((await aborted(hold.signal)).message).to.include('maxHold');
    await failsWith('LOCK_LOST', hold.extend(5_000));
    await until(async () => !(await a.isLocked()) && !(await b.isLocked()));
  });

  it("of a member bounds its group's extension", async () => {
    const client = fixture.client();
    const [a, b] = ['a', 'b'].map((member) => client.getLock(fixture.name + member));
    const extend = (hold) => failsWith('INVALID_ARGUMENT', hold.extend(60_000));
    await a.withLock(() => client.getMultiLock(a, b).withLock(extend), { maxHold: 20_000 });
  });

  it('ends a permit, a term as leader and a @Locked method', async () => {
    const client = fixture.client();
    const hang = ({ signal }) => aborted(signal);
    const semaphore = client.getPermitExpirableSemaphore(`${fixture.name}permits`);
    await semaphore.trySetPermits(1);
    await failsWith('LOCK_LOST', semaphore.withPermit(hang, { maxHold: 100 }));
    await until(async () => (await semaphore.availablePermits()) === 1);

    let terms = 0;
    const lead = (hold) => (++terms === 1 ? hang(hold) : terms);
    expect(await client.getLeaderElection(fixture.name).run(lead, { maxHold: 500 })).to.equal(2);

    const notes = [];
    client.on('acquired', ({ note }) => notes.push(note));
    const decorate = Locked(fixture.name, { client, maxHold: 100, note: (id) => `order ${id}` });
    await failsWith('LOCK_LOST', decorate(() => hang(Locked.hold()), { kind: 'method' })(7));
    expect(notes).to.deep.equal(['order 7']);
  });
});

describe('the options of a long task', () => {
  const fixture = useRedis();
  const bad = [
    ...['maxStall', 'maxHold'].flatMap((option) =>
      [-1, NaN, '5000', null].map((value) => [{ [option]: value }, option]),
    ),
    ...[0, Infinity].map((maxHold) => [{ maxHold }, 'maxHold']),
    [{ maxStall: 1_000, lease: 1_000 }, 'Leave out lease'],
    [{ note: 'x'.repeat(1_025) }, 'at most 1024 bytes'],
    [{ note: 'é'.repeat(513) }, 'has 1026'],
    [{ note: 7 }, 'note must be a string'],
  ];

  it('are refused by name, wherever they are given, and nothing reaches Redis', async () => {
    const client = fixture.client();
    const { name } = fixture;
    for (const [options, words] of bad) {
      const calls = [
        () => client.getLock(name).tryLock(options),
        () => client.getMultiLock(client.getLock(name)).withLock(() => 1, options),
        () => client.getPermitExpirableSemaphore(name).acquire(options),
        () => Locked(name, options),
        ...('lease' in options ? [] : [() => client.getLeaderElection(name).run(() => 1, options)]),
      ];
      for (const call of calls) {
        expect((await failsWith('INVALID_ARGUMENT', call)).message).to.include(words);
      }
    }
    expect(await fixture.keys()).to.deep.equal([]);
  });
});
