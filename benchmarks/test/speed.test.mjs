import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { now } from '../dist/clock.js';
import { CycleRound } from '../dist/worker/cycles.js';
import { bench, entryOf, MOMENT, peer } from './support/bench.mjs';

const sampleOf = (scenario, library) => entryOf(scenario, library).samples[0];
const briefly = (scenarios, libraries, ...more) =>
  bench([...MOMENT, '-d', '45', '-s', scenarios, '-l', libraries, ...more]);

describe('the speed scenarios', () => {
  it('catch a lock that admits all', async () => {
    const ids = 'contended-far,query-far,processes-far,clients-far,fair-clients-far,permits-far';
    const run = await briefly(ids, 'leasehold', ...peer('admits-all'));
    expect(run.code).to.equal(1);
    expect(run.scenarios.map(({ id }) => id).join()).to.equal(ids);
    for (const scenario of run.scenarios) {
      expect(entryOf(scenario, 'admits-all').failure?.kind, scenario.id).to.equal('broken');
      expect(entryOf(scenario, 'leasehold').failure, scenario.id).to.equal(undefined);
    }
  });

  it('catch a lock that excludes only within a client, once there are several', async () => {
    const ids = 'query-far,processes-far,clients-far';
    const run = await briefly(ids, 'bare', ...peer('excludes-locally'));
    const failures = run.scenarios.map((it) => entryOf(it, 'excludes-locally').failure?.kind);
    expect(failures).to.deep.equal([undefined, 'broken', 'broken']);
    // The query is the application's, and is not charged to the lock.
    expect(sampleOf(run.scenarios[0], 'excludes-locally').commandsPerGrant).to.be.within(-0.5, 0.5);
  });

  it('allow a successor to start before the release is answered', async () => {
    const run = await briefly('contended', 'bare', ...peer('answers-late'));
    expect(run.code, run.stderr).to.equal(0);
    expect(sampleOf(run.scenarios[0], 'answers-late').rate).to.be.above(0);
  });

  it('give a rate to a library whose cycle is longer than the round', async () => {
    const run = await briefly('solo', 'bare', ...peer('answers-late'), '-d', '2');
    expect(sampleOf(run.scenarios[0], 'answers-late').rate).to.be.above(0);
  });

  it('count commands and scripts for each grant, on every node of a cluster too', async () => {
    const run = await briefly('solo,names-cluster', 'bare,sesamecare-redlock', '-d', '200');
    for (const scenario of run.scenarios) {
      // SET, and a script that runs GET and DEL.
      expect(sampleOf(scenario, 'bare').commandsPerGrant, scenario.id).to.be.closeTo(4, 0.1);
      expect(sampleOf(scenario, 'bare').scriptsPerGrant, scenario.id).to.be.closeTo(1, 0.1);
      expect(scenario.entries.flatMap(({ failure }) => failure ?? [])).to.deep.equal([]);
    }
  });

  it('count the commands of a turn at one permit, with those inside scripts', async () => {
    const run = await briefly(
      'commands-semaphore-32,commands-expirable-32',
      'leasehold',
      '-d',
      '2000',
    );
    // A second permit would show as two holders inside at once.
    expect(run.code, run.stderr).to.equal(0);
    expect(run.scenarios).to.have.length(2);
    for (const scenario of run.scenarios) {
      const { commandsPerGrant, scriptsPerGrant } = sampleOf(scenario, 'leasehold');
      expect(scriptsPerGrant, scenario.id).to.be.above(0);
      expect(commandsPerGrant, scenario.id).to.be.above(2 * scriptsPerGrant);
    }
  });

  it('give at least the delay, and report it with the waits, shares and costs', async () => {
    const run = await briefly('clients-far', 'redis-semaphore');
    const [scenario] = run.scenarios;
    expect(scenario.roundTripMs).to.be.at.least(2);
    expect(sampleOf(scenario, 'redis-semaphore').delay).to.be.at.least(2);
    for (const text of ['p50 wait', 'Jain, clients', 'commands/grant', 'proxy CPU', 'lone PING']) {
      expect(run.stdout).to.include(text);
      expect(run.markdown).to.include(text);
    }
    expect(run.svg).to.match(/p50 \S+ ms · p99 \S+ ms · Jain \S+ · \S+ commands · \S+ scripts/);
  });

  it('take --rtt as the far delay', async () => {
    const run = await briefly('contended-far', 'leasehold', '--rtt', '6');
    expect(run.scenarios[0].roundTripMs).to.be.at.least(6);
  });

  it("count each client's grants, and none for a client that starves", async () => {
    const served = { run: (name, section) => nextTurn().then(section) };
    const starved = { run: () => new Promise(() => undefined) };
    const round = new CycleRound({ clients: [served, starved] }, 'name', {
      tasks: 4,
      work: 'turn',
    });
    await round.run(now(), 200);
    const [first, second] = round.finish().grantsByClient;
    expect(first).to.be.above(0);
    expect(second).to.equal(0);
  });
});
