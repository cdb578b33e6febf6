import { expect } from 'chai';
import { check } from '../../dist/checker/check.js';
import { emptyHistory } from '../../dist/history.js';

let count = 0;

export function hold(from, until, more) {
  const usual = { name: 'lock', mode: 'exclusive', lease: 1_500, requestedAt: from - 1 };
  return { id: `0.0#${++count}`, from, until, confirmedAt: until, ...usual, ...more };
}

export function call(more) {
  const usual = { process: '0.0', primitive: 'lock', action: 'acquire', outcome: 'ok' };
  return { id: `c${++count}`, from: 0, until: 1, wait: 0, ...usual, ...more };
}

/** The servers die within 5 ms, and take two seconds to come back. */
export function crash(kind, from, names = ['lock']) {
  return { kind, from, until: from + 2_000, crash: { names, from, by: from + 5 } };
}

function judge({
  primitive = 'lock',
  replicas = 'auto',
  topology = 'single',
  recovered = ['0.0', '1.0'],
  calls = [],
  ...parts
}) {
  const recoveries = recovered.map((process) => call({ action: 'recover', process, primitive }));
  const history = emptyHistory({ primitive, workers: 2, replicas, topology });
  const verdict = check({ ...history, ...parts, calls: [...calls, ...recoveries] });
  return {
    failed: [...new Set(verdict.violations.map((violation) => violation.check))],
    byRedis: verdict.overlapsByRedis.length,
  };
}

export function passes(parts, byRedis = 0) {
  expect(judge(parts)).to.deep.equal({ failed: [], byRedis });
}

export function fails(name, parts) {
  expect(judge(parts).failed).to.deep.equal([name]);
}
