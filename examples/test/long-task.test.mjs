import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the long task example', () => {
  it('outlasts its lease, and stops when its hold is lost', async () => {
    const [renewed, , stopped] = await runExample('long-task');
    expect(renewed).to.equal('Two leases later, the lock is held');
    expect(stopped).to.match(/^Stopped after [1-9]\d? of 100 pages: LOCK_LOST$/);
  });
});
