import { expect } from 'chai';
import sinon from 'sinon';
import { allScenarios } from '../dist/scenarios/index.js';
import { SpareWorkers } from '../dist/spare-workers.js';

const scenario = (id) => allScenarios(1).find((it) => it.id === id);

describe('spare workers', () => {
  const cases = [
    ['solo', 'handover', true],
    ['fair-solo', 'fair-contended', true],
    ['contended-far', 'query-far', true],
    ['contended', 'contended-far', false],
    ['names', 'names-cluster', false],
    ['solo', 'fair-solo', false],
    ['solo', 'waiters', false],
    ['solo', 'holds', false],
    ['solo', 'tracking', false],
  ];
  for (const [first, second, isKept] of cases) {
    it(`are ${isKept ? 'kept' : 'ended'} between ${first} and ${second}`, async () => {
      const spares = new SpareWorkers();
      const worker = { stop: sinon.fake.resolves() };
      await spares.prepareFor(scenario(first));
      spares.put('ours', [worker]);
      await spares.prepareFor(scenario(second));
      expect(spares.take('theirs')).to.deep.equal([]);
      expect(spares.take('ours')).to.deep.equal(isKept ? [worker] : []);
      expect(worker.stop.called).to.equal(!isKept);
    });
  }
});
