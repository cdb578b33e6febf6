import { expect } from 'chai';
import { allScenarios } from '../dist/scenarios/index.js';
import { Waiters } from '../dist/worker/crowd.js';
import { bench, entryOf, MOMENT } from './support/bench.mjs';

describe('the load scenarios', () => {
  it('report commands, Redis time and heap at both sizes, with their ratios', async () => {
    const run = await bench([...MOMENT, '-s', 'load', '--scale', '0.01']);
    expect(run.code, run.stderr).to.equal(0);
    expect(run.scenarios.map(({ id }) => id).join(' ')).to.equal(
      'load-waiters load-fair load-permits load-readers load-names',
    );
    for (const scenario of run.scenarios) {
      const [sample] = entryOf(scenario, 'leasehold').samples;
      for (const cost of ['commands', 'redisTime']) {
        const [few, many] = [sample[`${cost}OfFew`], sample[`${cost}OfMany`]];
        expect(Math.min(few, many), `${scenario.id} ${cost}`).to.be.above(0);
        const verdict = scenario.verdicts.find(({ metric }) => metric === `${cost}OfMany`);
        expect(verdict.value.median).to.equal(many / few);
      }
      expect(sample.heapOfMany).to.be.a('number');
    }
    const [, fair, , readers] = run.scenarios.map((it) => entryOf(it, 'leasehold').samples[0]);
    expect(fair.idleOfMany).to.be.a('number');
    expect(readers.slowestScriptOfMany).to.be.above(0);
    expect(run.svg).to.include('Redis µs each of 100 over Redis µs each of 10');
  });

  it('run only when asked for', () => {
    const load = allScenarios(1).filter(({ group }) => group === 'load');
    expect(load.map(({ optIn }) => optIn)).to.deep.equal(Array(5).fill(true));
  });

  it('want each number of permits once, and see when too many are out', async () => {
    const wanted = [];
    const waiters = new Waiters({
      run: (name, section, onlyReads, permits) => (wanted.push(permits), section()),
    });
    await waiters.add('name', 5, 5);
    await waiters.served();
    expect(wanted).to.have.members([1, 2, 3, 4, 5]);
    expect(waiters.overlapped).to.equal(true);
  });
});
