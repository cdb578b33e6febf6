import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the cache stampede example', () => {
  it('queries once with single flight, and for every request without', async () => {
    expect(await runExample('cache-stampede')).to.deep.equal([
      'A cache alone: requests 120, queries 120, versions 120',
      'With single flight: requests 120, queries 1, versions 1',
    ]);
  });
});
