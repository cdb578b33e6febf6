import { expect } from 'chai';
import { bench, entryOf, MOMENT } from './support/bench.mjs';

describe('the scenarios of top', () => {
  it('run the command, and lock with the records and without', async () => {
    const run = await bench([...MOMENT, '-s', 'top', '--scale', '0.001']);
    expect(run.code, run.stderr).to.equal(0);
    expect(run.scenarios.map(({ id }) => id).join(' ')).to.equal(
      'top-once records-solo records-contended records-clients',
    );
    const [once, solo] = run.scenarios.map((each) => entryOf(each, 'leasehold').samples[0]);
    // A name goes on record after a second, and `top` cannot have had its waiters sooner.
    expect(once.shownAfter).to.be.above(1_000);
    expect(once.size).to.be.above(10);
    expect(Math.min(solo.rate, solo.rateWithout)).to.be.above(0);
  });
});
