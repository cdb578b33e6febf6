import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the cache stampede example', () => {
  it('queries once with single flight, for every request without, and again after forget()', async () => {
    expect(await runExample('cache-stampede')).to.deep.equal([
      'A cache alone: requests 120, queries 120, versions 120',
      'With single flight: requests 120, queries 1, versions 1',
      'The price is raised to 12, and reads as 10',
      'After forget() it reads as 12',
    ]);
  });
});
