import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the lock helper example', () => {
  it('locks and unlocks by name, each thread for itself', async () => {
    expect(await runExample('lock-helper')).to.deep.equal([
      '20 requests counted 20 visits',
      'Another thread cannot unlock it: LOCK_NOT_HELD',
    ]);
  });
});
