import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the hand-off example', () => {
  it('keeps a rival out from the request to the job, and refuses the job a second time', async () => {
    expect(await runExample('hand-off')).to.deep.equal([
      'The request is answered with 202, and its job is queued',
      'A rival tries the lock, and is kept out',
      'The job is delivered again, and is refused with LOCK_LOST',
      'Attempts made: 1 of 3',
      'Under the lock: paid, shipped, rival',
    ]);
  });
});
