import { expect } from 'chai';
import { counters } from '../contract/counters.mjs';
import { everyday } from '../contract/everyday.mjs';
import { exclusion } from '../contract/exclusion.mjs';
import { contractTests } from '../contract/harness.mjs';
import { queries } from '../contract/queries.mjs';
import { singleFlight } from '../contract/single-flight.mjs';
import { useMock } from './support/mock-fixture.mjs';

// The others need a network to break, or real leases shorter than the mock can keep up with.
const CHOSEN = /^(says busy|ends a wait)/;

describe('the contract of every leased primitive (ioredis-mock)', () => {
  const fixture = useMock();
  const define = contractTests(fixture, false);
  counters(fixture);
  queries(fixture);
  everyday(fixture);
  singleFlight(fixture);
  let count = 0;
  exclusion(fixture, (title, ...rest) => {
    if (!CHOSEN.test(title)) return;
    count++;
    define(title, ...rest);
  });
  expect(count, 'tests chosen by title').to.equal(2);
});
