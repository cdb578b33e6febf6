import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the fencing example', () => {
  it('refuses the late write of a holder that was stopped past its lease', async () => {
    expect(await runExample('fencing')).to.deep.equal([
      'The first holder is stopped',
      "The second holder's token is higher",
      "The second holder's write is accepted",
      "The first holder's write is refused",
      'The document is by the second holder',
    ]);
  });
});
