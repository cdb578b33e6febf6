import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the transfer example', () => {
  it('neither deadlocks nor loses money', async () => {
    expect(await runExample('transfer')).to.deep.equal([
      'After 100 transfers: alice 650, bob 1350',
    ]);
  });
});
