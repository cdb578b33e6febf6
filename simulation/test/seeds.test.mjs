import { expect } from 'chai';
import { HAND_OVER_STEPS } from '../dist/faults/steps.js';
import { simulate } from './support/simulate.mjs';

// A single seed is one that once failed. It names its workloads, so that adding a workload to the
// simulation does not turn it into another run.
const CLEAN_RUNS = {
  'keeps its promises through failovers to replicas that lag':
    '--seeds 30 --fault failover,split-brain,replica-lag,replica-leaves,replica-joins',
  'shares the results of single flights': '--seeds 30 --workload flight',
  'keeps the order of fair locks and semaphores beside replicas':
    '--seeds 30 --workload fair,fair-permits,fair-semaphore --fault replica-lag,switchover',
  'shares turns evenly on every other primitive':
    '--seeds 12 --workload hot-write,hot-read,hot-semaphore,hot-flight --fault script-flush',
  "counts a streak's round trips with their wait for a replica":
    '--seed 1521 --workload hot --fault script-flush',
  'hands over no long hold while another process waits':
    '--seed 237 --workload plain --fault script-flush',
  "keeps a flight's result for a waiter, though a later run keeps its own only briefly":
    '--seed 448 --workload flight --fault pause,partition,stall,silent-subscriber',
  'does so in a longer run too':
    '--seed 169 --workload flight --fault pause,partition,stall,silent-subscriber',
  'serves the line with a permit that a hand-over has left free':
    '--seed 541 --workload permits --fault pause',
  'calls a frozen waiter only once': '--seed 658 --workload permits --fault pause',
  'keeps the order of a fair waiter whose first request met an outage':
    '--seed 3205 --workload fair',
  'does not poll through a long offer of a permit': '--seed 858 --workload permits --fault pause',
  'lets small requests for permits past large ones of two clients':
    '--seed 3206 --workload semaphore,spin',
  'wakes a writer that stood back for a reader whose short lease then runs out':
    '--seed 115 --workload stalling --fault worker-crash,congestion,partition',
  'expects no more of a replica than a lease that its holder has shortened':
    '--seed 298 --workload permits --fault pause',
  'gives a ticket its lock back if the worker has died during a claim with maxStall':
    '--seed 613 --workload hand-off',
  'grants within a short responseTimeout where INFO is refused':
    '--seed 4 --workload read-write --fault script-flush',
  'follows a relay through a successor that never started': '--seed 1042 --workload plain,fair',
  'leaves no ghost where a link and the shared connection reach different primaries':
    '--from 43 --seeds 16 --workload spin,hot-read --fault split-brain',
  'undoes a grant that timed out while Redis was too busy to say whether it has a replica':
    '--seed 473 --workload hot --fault busy',
  'lets a reader whose attempt is out share the turn of the one before it':
    '--seed 428 --workload read-write --fault congestion',
  'does not count on an old look for replicas that it reads after a stall':
    '--seed 242262 --workload stalling',
  "takes the relay of a group's member for no new grant": '--seed 1519 --workload red',
};

const hashesIn = (output) => output.match(/^Seed \d+ has trace \w+$/gm);

/** Expects no violation, and gives the output. */
async function runClean(flags) {
  const { status, stdout, stderr } = await simulate(flags);
  expect(status, stdout + stderr).to.equal(0);
  return stdout;
}

describe('the simulation', () => {
  let firstRun;
  const firstHundred = () => (firstRun ??= runClean('--seeds 100 --hash'));

  it('finds nothing wrong in its first 100 seeds', async () => {
    expect(Number(/Grants: (\d+)/.exec(await firstHundred())[1])).to.be.above(1_000);
  });

  it('gives a seed the same trace in any process, alone or after other seeds', async () => {
    const batch = hashesIn(await firstHundred());
    expect(new Set(batch.map((line) => line.split(' ').at(-1))).size).to.equal(100);
    expect(hashesIn(await runClean('--from 5 --seeds 8 --hash'))).to.deep.equal(batch.slice(4, 12));
    expect(hashesIn(await runClean('--seed 100 --hash'))).to.deep.equal(batch.slice(99));
  });

  it('keeps every hold of a loop that is blocked at each step of a hand-over', async () => {
    const output = await runClean('--from 41 --seeds 60 --workload hot --fault hand-over-stall');
    const steps = /^Loops blocked at: (.*)\.$/m.exec(output)[1].replace(/ \d+/g, '').split(', ');
    expect(steps).to.have.members(HAND_OVER_STEPS);
  });

  for (const [promise, flags] of Object.entries(CLEAN_RUNS)) it(promise, () => runClean(flags));

  it('prints a command that replays a failure', async () => {
    const first = await simulate('--plant release-ignores-owner --workload plain,spin');
    const [, flags] = /^To replay it: npm run simulate -- (.*)$/m.exec(first.stdout);
    const again = await simulate(flags);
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
      const { status, stderr } = await simulate(flags);
      expect(status).to.equal(2);
      expect(stderr).to.include(complaint);
    });
  }
});
