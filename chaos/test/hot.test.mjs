import { expect } from 'chai';
import { check } from '../dist/checker/check.js';
import { summarize } from '../dist/report.js';
import { run } from '../dist/run.js';
import { QUIET } from './support/planted-run.mjs';

describe('a hot name', () => {
  it('is relayed and granted directly, with no violation', async () => {
    const history = await run({ ...QUIET, primitive: 'hot', calm: 2_000 });
    const verdict = check(history);
    const summary = summarize(history, verdict);
    expect(verdict.violations, summary).to.deep.equal([]);
    expect(verdict.seen['relayed holds'], summary).to.be.above(0);
    expect(verdict.seen['direct grants'], summary).to.be.above(0);
  });
});
