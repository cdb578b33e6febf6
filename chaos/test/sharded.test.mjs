import { expect } from 'chai';
import { check } from '../dist/checker/check.js';
import { summarize } from '../dist/report.js';
import { run } from '../dist/run.js';
import { QUIET } from './support/planted-run.mjs';

describe('a short chaos run', () => {
  it('finds no violation behind a sharded address, with node-redis', async () => {
    const setUp = { topology: 'sharded', driver: 'node-redis', primitive: 'fenced', workers: 2 };
    const history = await run({ ...QUIET, ...setUp, duration: 2_000, calm: 0 });
    const verdict = check(history);
    expect(verdict.violations, summarize(history, verdict)).to.deep.equal([]);
    expect(history.faults.map(({ kind }) => kind)).to.include('restart');
  });
});
