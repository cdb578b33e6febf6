import { expect } from 'chai';
import { HAND_OVER_STEPS } from '../dist/faults/steps.js';
import { simulate } from './support/simulate.mjs';

const hashesIn = ({ stdout }) => stdout.match(/^Seed \d+ has trace \w+$/gm);

describe('the simulation', () => {
  it('finds nothing wrong in its first 100 seeds', async () => {
    const { status, stdout } = await simulate('--seeds', 100);
    expect(status, stdout).to.equal(0);
    expect(Number(/Grants: (\d+)/.exec(stdout)[1])).to.be.above(1_000);
  });

  it('keeps every hold of a loop that is blocked at each step of a hand-over', async () => {
    const flags = ['--workload', 'hot', '--fault', 'hand-over-stall'];
    const { status, stdout } = await simulate('--from', 41, '--seeds', 30, ...flags);
    expect(status, stdout).to.equal(0);
    const steps = /^Loops blocked at: (.*)\.$/m.exec(stdout)[1].replace(/ \d+/g, '').split(', ');
    expect(steps).to.have.members(HAND_OVER_STEPS);
  });

  it('keeps its promises through failovers to replicas that lag', async () => {
    const flags = ['--fault', 'failover,split-brain,replica-lag,replica-leaves,replica-joins'];
    const { status, stdout } = await simulate('--seeds', 30, ...flags);
    expect(status, stdout).to.equal(0);
  });

  it('keeps the order of a fair waiter whose first request met an outage', async () => {
    const { status, stdout } = await simulate('--seed', 3205);
    expect(status, stdout).to.equal(0);
  });

  it('does not poll through a long offer of a permit', async () => {
    const flags = ['--seed', 858, '--workload', 'permits', '--fault', 'pause'];
    const { status, stdout } = await simulate(...flags);
    expect(status, stdout).to.equal(0);
  });

  it('lets small requests for permits past large ones of two clients', async () => {
    const { status, stdout } = await simulate('--seed', 3206);
    expect(status, stdout).to.equal(0);
  });

  it('wakes a writer that stood back for a reader whose short lease then runs out', async () => {
    const flags = ['--workload', 'stalling', '--fault', 'worker-crash,congestion,partition'];
    const { status, stdout } = await simulate('--seed', 115, ...flags);
    expect(status, stdout).to.equal(0);
  });

  it('expects no more of a replica than a lease that its holder has shortened', async () => {
    const flags = ['--seed', 298, '--workload', 'permits', '--fault', 'pause'];
    const { status, stdout } = await simulate(...flags);
    expect(status, stdout).to.equal(0);
  });

  it('gives a ticket its lock back if the worker has died during a claim with maxStall', async () => {
    const { status, stdout } = await simulate('--seed', 613);
    expect(status, stdout).to.equal(0);
  });

  it('grants within a short responseTimeout where INFO is refused', async () => {
    const flags = ['--seed', 4, '--workload', 'read-write', '--fault', 'script-flush'];
    const { status, stdout } = await simulate(...flags);
    expect(status, stdout).to.equal(0);
  });

  it('follows a relay through a successor that never started', async () => {
    const { status, stdout } = await simulate('--seed', 1042);
    expect(status, stdout).to.equal(0);
  });

  it("takes the relay of a group's member for no new grant", async () => {
    const { status, stdout } = await simulate('--seed', 1519);
    expect(status, stdout).to.equal(0);
  });

  it('gives a seed the same trace in any process, alone or after other seeds', async () => {
    const batch = hashesIn(await simulate('--from', 101, '--seeds', 12, '--hash'));
    expect(new Set(batch.map((line) => line.split(' ').at(-1))).size).to.equal(12);
    const tail = hashesIn(await simulate('--from', 105, '--seeds', 8, '--hash'));
    expect(tail).to.deep.equal(batch.slice(4));
    expect(hashesIn(await simulate('--seed', 112, '--hash'))).to.deep.equal(batch.slice(11));
  });

  it('prints a command that replays a failure', async () => {
    const first = await simulate('--plant', 'release-ignores-owner', '--workload', 'plain,spin');
    const [, flags] = /^To replay it: npm run simulate -- (.*)$/m.exec(first.stdout);
    const again = await simulate(...flags.split(' '));
    const lastEvents = ({ stdout }) => stdout.match(/^ *\d+\.\d{3} .*$/gm).slice(-20);
    expect([first.status, again.status]).to.deep.equal([1, 1]);
    expect(lastEvents(again)).to.deep.equal(lastEvents(first));
    expect(lastEvents(again).join('\n')).to.include('FAILED');
  });

  for (const [flags, complaint] of [
    ['--seeds 0', 'whole number from 1'],
    ['--seed x', 'whole number from 0'],
    ['--seed 1 --from 2', 'cannot be used with'],
    ['--plant weed', 'Allowed choices are'],
    ['--workload plain,idle', "--workload has no 'idle'. Choose from plain,"],
    ['--fault flood', "--fault has no 'flood'"],
  ]) {
    it(`refuses ${flags}`, async () => {
      const { status, stderr } = await simulate(...flags.split(' '));
      expect(status).to.equal(2);
      expect(stderr).to.include(complaint);
    });
  }
});
