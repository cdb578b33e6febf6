import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, blockFor, failsWith, useRedis } from '../support/fixture.mjs';

describe('leader election', () => {
  const fixture = useRedis();
  const electionOf = (client = fixture.client()) => client.getLeaderElection(fixture.name);

  /** A candidate that leads until it is told to stop, and then until `settle` resolves. */
  function candidate(client, { settle, ...options } = {}) {
    const controller = new AbortController();
    const terms = [];
    const lead = async (hold) => {
      terms.push(hold);
      await aborted(hold.signal);
      await settle;
    };
    const ended = electionOf(client)
      .run(lead, { ...options, signal: controller.signal })
      .catch((error) => error);
    return { terms, ended, controller, elected: (term = 0) => until(() => terms[term]) };
  }

  it("ends a candidacy whose signal aborts with another hold's loss", async () => {
    const client = fixture.client();
    await candidate(fixture.client()).elected();
    const { signal } = await client.getLock(`${fixture.name}outer`).lock(100);
    let campaigns = 0;
    client.on('acquiring', () => campaigns++);
    await failsWith(
      'LOCK_LOST',
      electionOf(client).run(() => expect.fail(), { signal }),
    );
    expect(campaigns).to.be.at.most(1);
  });

  it('has one leader, who hands over only once its function has settled', async () => {
    const election = electionOf();
    expect(await election.getLeader()).to.equal(null);
    let finish;
    const leader = candidate(fixture.client(), { settle: new Promise((done) => (finish = done)) });
    const term = await leader.elected();
    const follower = candidate();
    await fixture.untilSubscribed();
    leader.controller.abort('enough');
    expect(term.signal.reason).to.equal('enough');
    expect(await election.getLeader()).to.equal(term.owner);
    expect(follower.terms).to.have.length(0);
    finish();
    expect(await leader.ended).to.equal('enough');
    expect(getEventListeners(leader.controller.signal, 'abort')).to.deep.equal([]);
    const { owner } = await follower.elected();
    expect(await election.getLeader()).to.equal(owner);
  });

  it('resigns with the result or the error of a function that ends while it leads', async () => {
    const election = electionOf();
    expect(await election.run(() => 42)).to.equal(42);
    const failure = new Error('broken');
    expect(await election.run(() => Promise.reject(failure)).catch((e) => e)).to.equal(failure);
    expect(await fixture.keys()).to.deep.equal([]);
  });

  it('campaigns again after a loss, but not before its function has settled', async () => {
    let finish;
    const settle = new Promise((done) => (finish = done));
    const leader = candidate(fixture.client({ watchdogTimeout: 1000 }), { settle, fenced: true });
    const term = await leader.elected();
    await fixture.redis.del(fixture.name);
    expect((await aborted(term.signal)).code).to.equal('LOCK_LOST');
    await sleep(100);
    expect(await electionOf().getLeader()).to.equal(null);
    finish();
    expect((await leader.elected(1)).token).to.be.above(term.token);
  });

  it('reports what a deposed leader throws, unless that only repeats the loss', async () => {
    const client = fixture.client({ watchdogTimeout: 1000 });
    const errors = [];
    client.on('error', (error) => errors.push(error.message));
    const terms = [
      (signal) => sleep(60_000, undefined, { signal }),
      (signal) => aborted(signal).then(() => Promise.reject(new Error('broken'))),
    ];
    const result = await electionOf(client).run(async ({ signal }) => {
      if (terms.length === 0) return 'third term';
      await fixture.redis.del(fixture.name);
      return terms.shift()(signal);
    });
    expect(result).to.equal('third term');
    expect(errors).to.deep.equal(['broken']);
  });

  it('steps down in an outage before a successor starts, and leads again after it', async () => {
    const options = { watchdogTimeout: 1000, responseTimeout: 300 };
    const { client, proxy } = await fixture.faultyClient(options);
    const leader = candidate(client);
    const { signal } = await leader.elected();
    proxy.silence();
    expect(await electionOf().run(() => signal.aborted)).to.equal(true);
    await sleep(400);
    proxy.restore();
    expect((await leader.elected(1)).isValid).to.equal(true);
  });

  it('ends on close(), for leader and follower', async () => {
    const client = fixture.client();
    const leader = candidate(client);
    await leader.elected();
    const follower = candidate(client);
    await fixture.untilSubscribed();
    await client.close({ release: true });
    for (const { ended } of [leader, follower])
      expect((await ended).code).to.equal('CLIENT_CLOSED');
    expect(follower.terms).to.have.length(0);
    expect(await electionOf().getLeader()).to.equal(null);
  });

  it('tells a leader of a drain at once, and renews its lead until it has wound down', async () => {
    let finish;
    const client = fixture.client({ watchdogTimeout: 1_500 });
    const leader = candidate(client, { settle: new Promise((done) => (finish = done)) });
    const term = await leader.elected();
    const [neighbour, successor] = [candidate(client), candidate()];
    await fixture.untilSubscribed();

    const closing = client.close({ drain: 600_000 });
    expect(term.signal.reason.code).to.equal('CLIENT_CLOSED');
    expect((await neighbour.ended).code).to.equal('CLIENT_CLOSED');
    await sleep(1_700);
    expect([term.isValid, await electionOf().getLeader()]).to.eql([true, term.owner]);
    finish();
    expect(await leader.ended).to.equal(term.signal.reason);
    await Promise.all([closing, successor.elected()]);
  });

  it('leaves the lead to run out if its function outlasts the drain', async () => {
    let finish;
    const client = fixture.client();
    const leader = candidate(client, { settle: new Promise((done) => (finish = done)) });
    const term = await leader.elected();
    await client.close({ drain: 50 });
    expect(term.isValid).to.equal(false);
    finish();
    expect((await leader.ended).code).to.equal('CLIENT_CLOSED');
    expect(await electionOf().getLeader()).to.equal(term.owner);
  });

  it('treats a candidate that the leader starts as a rival', async () => {
    const client = fixture.client();
    await electionOf(client).run(async () => {
      const rival = candidate(client);
      await fixture.untilSubscribed();
      rival.controller.abort('enough');
      expect(await rival.ended).to.equal('enough');
      expect(rival.terms).to.have.length(0);
    });
  });

  it("rejects with the signal's reason when the function passes the abort on", async () => {
    const controller = new AbortController();
    const lead = ({ signal }) => {
      controller.abort('enough');
      return sleep(60_000, undefined, { signal });
    };
    const ended = electionOf().run(lead, { signal: controller.signal });
    expect(await ended.catch((error) => error)).to.equal('enough');
  });

  it('campaigns again if the lead is lost before its function starts', async () => {
    const client = fixture.client({ watchdogTimeout: 1_000, maxStall: 0 });
    let grants = 0;
    client.on('acquired', () => {
      if (++grants === 1) blockFor(1_000);
    });
    expect(await electionOf(client).run(() => grants)).to.equal(2);
  });

  it('has one leader again, with a higher token, after Redis restarts empty', async () => {
    // Its next renewal is further off than the test may take, so that is not how the leader hears.
    const campaign = () =>
      candidate(fixture.client({ watchdogTimeout: 600_000 }), { fenced: true });
    const leader = campaign();
    const first = await leader.elected();
    const rival = campaign();
    await fixture.untilSubscribed();
    await fixture.deployment.restartEmpty();

    expect((await aborted(first.signal)).code).to.equal('LOCK_LOST');
    const next = await until(() => leader.terms[1] ?? rival.terms[0]);
    expect(next.token).to.be.above(first.token);
    expect(await electionOf().getLeader()).to.equal(next.owner);
    expect(leader.terms.length + rival.terms.length).to.equal(2);
  });

  it('has two leaders after an empty restart, for as long as the first cannot reach Redis', async () => {
    const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 600_000 });
    const first = await candidate(client).elected();
    const rival = candidate(fixture.client());
    await fixture.untilSubscribed();
    proxy.goDown();
    await fixture.deployment.restartEmpty();

    const second = await rival.elected();
    expect([first.isValid, second.isValid]).to.eql([true, true]);
    proxy.restore();
    expect((await aborted(first.signal)).code).to.equal('LOCK_LOST');
    expect(second.isValid).to.equal(true);
  });

  it('names no leader for a lock that only minHold keeps', async () => {
    const client = fixture.client();
    await client.getLock(fixture.name).withLock(() => undefined, { minHold: 60_000 });
    expect(await electionOf(client).getLeader()).to.equal(null);
  });

  it('fails on faults that waiting will not mend', async () => {
    const redis = fixture.connect();
    await redis.quit();
    await failsWith('REDIS_UNAVAILABLE', electionOf(fixture.client({ redis })).run(expect.fail));
    await fixture.redis.set(fixture.name, 'data');
    await failsWith('KEY_CONFLICT', electionOf().run(expect.fail));
    await failsWith('KEY_CONFLICT', electionOf().getLeader());
  });

  it('refuses bad input', async () => {
    await failsWith('INVALID_ARGUMENT', () => fixture.client().getLeaderElection(''));
    await failsWith('INVALID_ARGUMENT', electionOf().run('lead'));
    for (const options of [{ wait: 5 }, { signal: {} }, { fenced: 1 }, 7]) {
      await failsWith('INVALID_ARGUMENT', electionOf().run(expect.fail, options));
    }
  });
});
