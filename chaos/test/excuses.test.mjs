import { expect } from 'chai';
import { FencedStore } from '../dist/store.js';
import { crash, fails, hold, passes } from './support/histories.mjs';

describe('an overlap beside a split', () => {
  const stranded = { workers: [0, 2], until: 3_000, by: 3_010 };
  const faults = [{ ...crash('split-brain', 100), stranded }];
  const between = (first, second, from = 1_000, more = {}) => ({
    faults,
    holds: [
      hold(from, from + 300, { id: `${first}.0#1`, ...more }),
      hold(from + 100, from + 200, { id: `${second}.0#2` }),
    ],
  });

  it("is Redis's across the two sides, however often the stranded hold is renewed", () => {
    passes(between(0, 1, 1_000, { renewedAt: 1_200 }), 1);
    passes(between(1, 0), 1);
  });

  it('is not excused on one side, after the split, or with acknowledgement', () => {
    fails('exclusion', between(0, 2));
    fails('exclusion', between(1, 3));
    fails('exclusion', between(0, 1, 3_100));
    fails('exclusion', { ...between(0, 1), acknowledged: true });
  });

  it('must end at the first renewal after the split', () => {
    fails('notice', between(0, 1, 2_950, { renewedAt: 3_100 }));
  });
});

describe("a step of Redis's clock", () => {
  const step = (from, size) => ({
    kind: 'clock-step',
    from,
    until: from,
    steps: [{ from, by: from, size }],
  });

  it('excuses an overlap only if it went forward by enough to end the lease', () => {
    const holds = [hold(100, 900), hold(700, 800)];
    passes({ holds, faults: [step(500, 1_000)] }, 1);
    fails('exclusion', { holds, faults: [step(500, 300)] });
    fails('exclusion', { holds, faults: [step(500, -1_000)] });
    fails('exclusion', { holds, faults: [step(50, 1_000)] });
  });

  it('excuses a falling token only after a loss of data, while the clock is behind', () => {
    const holds = [hold(100, 200, { token: 9 }), hold(1_000, 1_100, { token: 8 })];
    const restart = crash('restart', 500);
    passes({ holds, faults: [step(300, -1_000), restart] });
    fails('tokens', { holds, faults: [step(300, -1_000)] });
    fails('tokens', { holds, faults: [step(300, -500), restart] });
    fails('tokens', { holds, faults: [step(300, 1_000), restart] });
  });

  it('can repeat a token, which the store then refuses to its second holder', () => {
    const store = new FencedStore([], () => 0);
    const access = (hold) => store.access({ name: 'lock', token: 5, hold });
    expect(['a', 'b', 'a'].map(access)).to.deep.equal([0, null, 0]);
  });
});
