import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the task limits example', () => {
  it('keeps a lock through a stall, names a hung holder, and takes the lock from it', async () => {
    const [stalled, timedOut, hung, freed] = await runExample('task-limits');
    expect(stalled).to.equal('After a stall longer than its lease, the hold is valid');
    expect(timedOut).to.match(/^A rival hears LOCK_TIMEOUT: .*pid \d+.*report 42/);
    expect(hung).to.match(/^The hung task hears LOCK_LOST: .*maxHold/);
    expect(freed).to.equal('The rival has the lock');
  });
});
