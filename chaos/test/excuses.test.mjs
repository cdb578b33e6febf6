import { expect } from 'chai';
import { FencedStore } from '../dist/store.js';
import { crash, fails, hold, passes } from './support/histories.mjs';

describe('an overlap beside a split', () => {
  const stranded = { workers: [0, 2], until: 3_000, by: 3_010 };
  const faults = [{ ...crash('split-brain', 100), stranded }];
  const between = (first, second, from = 1_000, more = {}) => ({
    faults,
    replicas: 'off',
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
    fails('exclusion', { ...between(0, 1), replicas: 'one' });
  });

  it('must end at the first renewal after the split', () => {
    fails('notice', between(0, 1, 2_950, { renewedAt: 3_100 }));
  });
});

describe("an overlap after a promotion, under replicas: 'auto'", () => {
  /** The replica has nothing from 10 s on, and its primary dies at 13 s. */
  const promotion = (kind) => ({ ...crash(kind, 13_000), from: 10_000 });
  const rival = (from) => hold(from, from + 10, { id: '1.0#1' });
  const renewed = (...times) => ({
    confirmations: times.map((from) => ({ from, until: from + 1 })),
  });
  const earlier = hold(9_000, 9_010);

  it('is not excused by a replica that lagged, since the grant had to wait for it', () => {
    const parts = {
      faults: [promotion('lagging-failover')],
      holds: [hold(12_500, 13_300), rival(13_200)],
    };
    fails('exclusion', parts);
    passes({ ...parts, replicas: 'off' }, 1);
  });

  it('need not even come about, for a grant during the lag to be a violation', () => {
    const faults = [{ ...promotion('lagging-failover'), behindFrom: 10_010 }];
    const holds = (more) => [hold(11_000, 11_100, more)];
    fails('replicas', { faults, holds: holds() });
    fails('replicas', { faults, holds: holds(), replicas: 'one' });
    passes({ faults, holds: holds(), replicas: 'off' });
    passes({ faults, holds: holds({ requestedAt: 10_005 }) });
    passes({ faults, holds: holds({ name: 'elsewhere' }) });
  });

  it('is excused within three seconds of the arrival of that replica', () => {
    const after = (restartedAt) => ({
      faults: [crash('restart', restartedAt), promotion('lagging-failover')],
      holds: [hold(10_500, 13_300, { lease: 5_000 }), rival(13_200)],
    });
    passes(after(6_000), 1);
    fails('exclusion', after(5_000));
  });

  it('is excused once the last lease that reached the replica has run out', () => {
    const long = hold(5_000, 14_000, { lease: 3_500, ...renewed(9_900, 11_000) });
    const faults = [promotion('lagging-failover')];
    fails('exclusion', { faults, holds: [long, rival(13_300)] });
    passes({ faults, holds: [long, rival(13_400)] }, 1);
  });

  it('counts that lease, for a relayed hold, from the grant that began its relay', () => {
    const relay = [
      hold(9_900, 10_100, { lease: 3_500, ...renewed(10_090) }),
      hold(10_100, 14_000, { lease: 3_500, way: 'relayed', requestedAt: 10_090 }),
    ];
    const faults = [promotion('lagging-failover')];
    fails('exclusion', { faults, holds: [...relay, rival(13_300)] });
    passes({ faults, holds: [...relay, rival(13_400)] }, 1);
  });

  for (const kind of ['failover', 'split-brain']) {
    it(`is excused in a ${kind} two seconds after the replica left, or if the client never saw it`, () => {
      const faults = [promotion(kind)];
      const grantedAt = (from) => [hold(from, 13_300, { lease: 5_000 }), rival(13_200)];
      fails('exclusion', { faults, holds: [earlier, ...grantedAt(11_800)] });
      passes({ faults, holds: [earlier, ...grantedAt(12_000)] }, 1);
      passes({ faults, holds: grantedAt(11_800) }, 1);
      fails('exclusion', { faults, holds: grantedAt(9_900) });
    });
  }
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

  it('excuses one if it came between the first copy of a request and the next', () => {
    const holds = [hold(100, 900, { firstAskedAt: 40 }), hold(700, 800)];
    passes({ holds, faults: [step(50, 1_000)] }, 1);
    fails('exclusion', { holds, faults: [step(30, 1_000)] });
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
