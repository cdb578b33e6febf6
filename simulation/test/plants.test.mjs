import { expect } from 'chai';
import { PLANTS } from '../dist/plants/catalogue.js';
import { environmentWith } from './support/planted-environment.mjs';
import { simulate } from './support/simulate.mjs';

const FAILURE = /^Seed (\d+) fails the check "(.+?)"/m;
const MOST_FAILURES = 10;

describe('a planted bug', () => {
  for (const [name, { focus, check, from = 1, ...edit }] of Object.entries(PLANTS)) {
    it(`${name} is caught by the check "${check}"`, async () => {
      const flags = Object.entries(focus).map(([flag, names]) => `--${flag} ${names}`);
      const env = environmentWith(edit);
      const failed = [];
      // A bug can break several guarantees, and a seed ends at the first check that fails.
      for (let next = from; !failed.includes(check) && failed.length < MOST_FAILURES;) {
        const { stdout, stderr } = await simulate(`--from ${next} ${flags.join(' ')}`, env);
        expect(stdout, stderr).to.match(FAILURE);
        const [, seed, first] = FAILURE.exec(stdout);
        failed.push(first);
        next = Number(seed) + 1;
      }
      expect(failed).to.include(check);
    }).timeout(240_000);
  }
});
