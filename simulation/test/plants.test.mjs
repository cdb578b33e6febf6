import { expect } from 'chai';
import { PLANTS } from '../dist/plants/catalogue.js';
import { simulate } from './support/simulate.mjs';

const FAILURE = /^Seed (\d+) fails the check "(.+?)"/m;
const MOST_FAILURES = 10;

describe('a planted bug', () => {
  for (const [name, { focus, check, from = 1 }] of Object.entries(PLANTS)) {
    it(`${name} is caught by the check "${check}"`, async () => {
      const flags = Object.entries(focus).flatMap(([flag, names]) => [`--${flag}`, names]);
      const failed = [];
      // A bug breaks several promises, and a seed ends at the first.
      for (let next = from; !failed.includes(check) && failed.length < MOST_FAILURES;) {
        const { stdout, stderr } = await simulate('--plant', name, '--from', next, ...flags);
        expect(stdout, stderr).to.match(FAILURE);
        const [, seed, first] = FAILURE.exec(stdout);
        failed.push(first);
        next = Number(seed) + 1;
      }
      expect(failed).to.include(check);
    }).timeout(240_000);
  }
});
