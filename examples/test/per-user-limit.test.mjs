import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the per-user limit example', () => {
  it('limits each user alone, and leaves no key', async () => {
    expect(await runExample('per-user-limit')).to.deep.equal([
      'ada asked for 8 exports: 3 ran, 5 refused',
      'grace asked for 2 exports: 2 ran, 0 refused',
      'Keys left for these limits: 0',
    ]);
  });
});
