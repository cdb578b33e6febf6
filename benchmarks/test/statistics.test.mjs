import { expect } from 'chai';
import { now } from '../dist/clock.js';
import { checkExclusion } from '../dist/exclusion.js';
import { faultsOf, judge } from '../dist/results.js';
import { orderOf } from '../dist/rounds.js';
import { warmUp } from '../dist/scenarios/warm-up.js';
import { jainFairness, median, pairedRatio, quantile, summarize } from '../dist/statistics.js';
import { CycleRound } from '../dist/worker/cycles.js';

describe('benchmark statistics', () => {
  it('finds quantiles in numeric order, between values where it must', () => {
    expect(median([10, 9, 100])).to.equal(10);
    expect(median([4, 1, 3, 2])).to.equal(2.5);
    expect(quantile([0, 100], 0.99)).to.be.closeTo(99, 1e-9);
    expect(summarize([5, 4, 3, 2, 1])).to.deep.equal({ median: 3, low: 2, high: 4 });
    expect(median([])).to.be.NaN;
  });

  it('pairs rounds, so that a slow spell cancels out', () => {
    expect(pairedRatio([200, 20, 220], [100, 10, 110])).to.deep.equal({
      median: 2,
      low: 2,
      high: 2,
    });
    expect(pairedRatio([0, 6, 9], [0, 3]).median).to.equal(2);
  });

  it("gives Jain's index", () => {
    expect(jainFairness([7, 7, 7])).to.equal(1);
    expect(jainFairness([9, 0, 0, 0])).to.equal(0.25);
    expect(jainFairness([0, 0])).to.equal(0);
  });

  it('varies the order of rounds', () => {
    const orders = [0, 1, 2, 3].map((round) => orderOf([...'abc'], round).join(''));
    expect(orders).to.deep.equal(['abc', 'cba', 'bca', 'acb']);
  });

  it('counts the wait of a task that never got the lock', async () => {
    const starving = { run: () => new Promise(() => undefined) };
    const round = new CycleRound({ clients: [starving] }, 'name', { tasks: 2, work: 'turn' });
    await round.run(now(), 300);
    const { cycles, waits } = round.finish();
    expect(cycles).to.deep.equal([0, 0]);
    expect(waits).to.have.length(2);
    for (const wait of waits) expect(wait).to.be.within(1, 300);
  });
});

describe('the exclusion check', () => {
  const write = (from, to) => ({ from, to, onlyReads: false });
  const read = (from, to) => ({ from, to, onlyReads: true });

  it('allows turns, readers together, and as many holders as there are permits', () => {
    expect(() => checkExclusion([write(2, 3), write(1, 2)], 1)).not.to.throw();
    expect(() => checkExclusion([read(1, 4), read(2, 3), write(4, 5)], 1)).not.to.throw();
    expect(() => checkExclusion([write(1, 9), write(2, 3), write(4, 5)], 2)).not.to.throw();
  });

  it('refuses any other overlap', () => {
    expect(() => checkExclusion([write(5, 6), write(1, 9)], 1)).to.throw('2 holders');
    expect(() => checkExclusion([write(1, 9), write(2, 8), write(3, 4)], 2)).to.throw('3 holders');
    expect(() => checkExclusion([read(1, 9), read(2, 3), write(4, 5)], 1)).to.throw('a reader');
  });
});

describe('benchmark verdicts', () => {
  const scenario = {
    id: 'race',
    metrics: [{ key: 'rate', higherIsBetter: true }],
    targets: [2, 3].map((times) => ({
      kind: 'must',
      metric: 'rate',
      against: 'best peer',
      bound: ['≥', times],
    })),
  };
  const [ours, quick, slow, bare] = Object.entries({
    ours: 'ours',
    quick: 'peer',
    slow: 'peer',
    bare: 'baseline',
  }).map(([id, role]) => ({ id, role }));
  const ran = (library, rate, failure) => ({
    library,
    samples: [{ rate }],
    notes: new Map(),
    failure,
    isRunning: !failure,
  });
  const outcomes = ({ verdicts }) => verdicts.map(({ holds }) => holds);

  it("compare with the best peer's better setting, and never with the baseline", () => {
    const rivals = [ran(quick, 10), ran(quick, 40), ran(slow, 30), ran(bare, 90)];
    const result = judge(scenario, [ran(ours, 100), ...rivals]);
    expect(result.comparedWith).to.equal('quick');
    expect(result.entries[0].ratio.median).to.equal(2.5);
    expect(outcomes(result)).to.deep.equal([true, false]);
    expect(faultsOf([result])).to.deep.equal([]);
  });

  it('compare with the better of the named rivals, even where another peer is best', () => {
    const named = { ...scenario, rival: { bestOf: ['slow', 'absent'] } };
    const result = judge(named, [ran(ours, 90), ran(quick, 45), ran(slow, 30)]);
    expect(result.comparedWith).to.equal('slow');
    expect(result.entries[0].ratio.median).to.equal(3);
  });

  it('do not hold for want of a peer', () => {
    const result = judge(scenario, [ran(ours, 100), ran(quick, 1, { kind: 'hung' })]);
    expect(outcomes(result)).to.deep.equal([undefined, undefined]);
    expect(faultsOf([result])).to.deep.equal([]);
  });

  it('fail, with the run, when Leasehold does', () => {
    const result = judge(scenario, [
      ran(ours, 100, { kind: 'error', message: 'no' }),
      ran(slow, 1),
    ]);
    expect(outcomes(result)).to.deep.equal([false, false]);
    expect(faultsOf([result])).to.deep.equal(['ours failed in race: no']);
  });
});

describe('the warm-up', () => {
  async function timeGiven(cyclesPerMs, worker = {}) {
    const given = { quick: 0, own: 0 };
    await warmUp([worker], 50, {
      async quick(_, time) {
        given.quick += time;
        return time * cyclesPerMs;
      },
      own: async (time) => (given.own += time),
    });
    return given;
  }

  it('lasts longer on a slow machine, up to a limit', async () => {
    expect(await timeGiven(50)).to.deep.equal({ quick: 600, own: 300 });
    expect(await timeGiven(3)).to.deep.equal({ quick: 1_800, own: 300 });
    expect(await timeGiven(0)).to.deep.equal({ quick: 3_000, own: 300 });
  });

  it("gives a process that is already warm only the scenario's own load", async () => {
    const worker = {};
    await timeGiven(50, worker);
    expect(await timeGiven(50, worker)).to.deep.equal({ quick: 0, own: 300 });
  });
});
