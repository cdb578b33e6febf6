import { expect } from 'chai';
import { faultKindsOf, plan } from '../dist/schedule.js';

describe('the schedule', () => {
  const settings = {
    topology: 'cluster',
    clockSteps: true,
    primitive: 'all',
    duration: 12_000,
    workers: 3,
    seed: 1,
  };

  it('depends on the seed and on nothing else', () => {
    expect(plan(settings)).to.deep.equal(plan(settings));
    expect(plan(settings)).not.to.deep.equal(plan({ ...settings, seed: 2 }));
  });

  it('gives the workers that block lanes of their own, and leaves the others as they are', () => {
    const { workers } = plan(settings);
    expect(workers).to.have.length(7);
    expect(workers.slice(0, 3)).to.deep.equal(plan({ ...settings, primitive: 'lock' }).workers);
  });

  it('has only the faults that were named', () => {
    const faults = ['block', 'lagging-failover'];
    const { workers, servers } = plan({ ...settings, faults });
    const kinds = new Set([...workers, ...servers].flat().map(({ kind }) => kind));
    expect([...kinds]).to.have.members(faults);
  });

  it('fits every fault into a short run, and never kills the first worker', () => {
    for (const topology of ['single', 'sentinel', 'cluster', 'sharded']) {
      for (let seed = 0; seed < 50; seed++) {
        const { workers, servers } = plan({ ...settings, topology, seed });
        const faults = [...workers, ...servers].flat();
        const kinds = new Set(faults.map(({ kind }) => kind));
        expect([...kinds]).to.have.members(faultKindsOf({ ...settings, topology }));
        expect(Math.max(...faults.map(({ at }) => at))).to.be.below(settings.duration);
        expect(workers[0].map(({ kind }) => kind)).not.to.include('kill');
      }
    }
  });
});
