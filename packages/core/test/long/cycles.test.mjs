import { expect } from 'chai';
import fc from 'fast-check';
import { WaitGraph } from '../../dist/inspection/cycles.js';

const key = fc.integer({ min: 0, max: 6 }).map(String);
const wait = fc.record({
  holds: fc.uniqueArray(key, { minLength: 1, maxLength: 3 }),
  to: key,
  since: fc.nat(3),
  mayFail: fc.boolean(),
});
const graphs = fc
  .array(wait, { maxLength: 9 })
  .map((waits) =>
    waits.flatMap(({ holds, ...rest }, index) =>
      holds.map((from) => ({ ...rest, from, waitId: `w${index};` })),
    ),
  );

function reaches(edges, from, to, seen = new Set()) {
  if (from === to) return true;
  if (seen.has(from)) return false;
  seen.add(from);
  return edges.some((edge) => edge.from === from && reaches(edges, edge.to, to, seen));
}

const onCycles = (edges) => edges.filter(({ from, to }) => reaches(edges, to, from));

function expectCycle(cycle) {
  cycle.forEach(({ to }, index) => expect(to).to.equal(cycle[(index + 1) % cycle.length].from));
}

describe('the graph of waits', () => {
  const check = (property) => fc.assert(fc.property(graphs, property), { seed: 11, numRuns: 500 });

  it('finds a cycle for just those waits that are on one', () =>
    check((edges) => {
      const graph = new WaitGraph(edges);
      const stuck = new Set(onCycles(edges).map(({ waitId }) => waitId));
      expect(graph.hasCycle).to.equal(stuck.size > 0);
      for (const { waitId } of edges) {
        const cycle = graph.cycleOf(waitId);
        expect(cycle?.[0].waitId).to.equal(stuck.has(waitId) ? waitId : undefined);
        expectCycle(cycle ?? []);
      }
    }));

  it('breaks every cycle that it may, with one victim each, in whatever order it was read', () =>
    check((edges) => {
      const victims = new WaitGraph(edges).victims();
      const spared = edges.filter(({ waitId }) => !victims.has(waitId));
      if (!onCycles(spared.filter(({ mayFail }) => !mayFail)).length) {
        expect(onCycles(spared)).to.deep.equal([]);
      }
      for (const [waitId, cycle] of victims) {
        expectCycle(cycle);
        expect(cycle[0]).to.include({ waitId, mayFail: true });
        expect(cycle.filter((edge) => victims.has(edge.waitId))).to.have.length(1);
      }
      expect(new WaitGraph(edges.toReversed()).victims()).to.deep.equal(victims);
    }));

  it('takes a chain of 50,000 waits for none', () => {
    const chain = Array.from({ length: 50_000 }, (_, at) => ({
      from: `k${at}`,
      to: `k${at + 1}`,
      waitId: `w${at}`,
    }));
    expect(new WaitGraph(chain).hasCycle).to.equal(false);
  });
});
