import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the flash sale example', () => {
  it('oversells without the lock, and sells the stock exactly with it', async () => {
    const [, unlocked, locked] = await runExample('flash-sale');
    expect(unlocked).to.match(/^Without the lock: \d+ orders, [1-9]\d* oversold/);
    expect(locked).to.equal('With the lock:    10 orders, 0 oversold, 0 repeated by a user');
  });
});
