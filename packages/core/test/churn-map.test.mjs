import { expect } from 'chai';
import fc from 'fast-check';
import { ChurnMap } from '../dist/util/churn-map.js';

describe('ChurnMap', () => {
  it('behaves as a Map does, in order of insertion', () => {
    const step = fc.tuple(
      fc.constantFrom('set', 'set', 'delete', 'delete', 'clear'),
      fc.nat(3),
      fc.nat(),
    );
    const property = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
      const [actual, model] = [new ChurnMap(), new Map()];
      for (const [method, key, value] of steps) {
        actual[method](key, value);
        model[method](key, value);
        expect([actual.size, actual.get(key), actual.values()]).to.deep.equal([
          model.size,
          model.get(key),
          [...model.values()],
        ]);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
