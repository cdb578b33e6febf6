import { expect } from 'chai';
import { check } from '../dist/checker/check.js';
import { HAND_OVER_STEPS } from '../dist/history.js';
import { summarize } from '../dist/report.js';
import { run } from '../dist/run.js';
import { QUIET } from './support/planted-run.mjs';

describe('a lock that changes hands', () => {
  it('is relayed and granted directly, and has no violation with the loop blocked at each step', async function () {
    this.timeout(150_000);
    const hasEveryStep = ({ blocks }) =>
      HAND_OVER_STEPS.every((each) => blocks.some(({ step }) => step === each));
    const history = await run({ ...QUIET, primitive: 'hand-over' }, hasEveryStep);
    const verdict = check(history);
    const summary = summarize(history, verdict);
    expect(verdict.violations, summary).to.deep.equal([]);
    expect(verdict.seen['relayed holds'], summary).to.be.above(0);
    expect(verdict.seen['direct grants'], summary).to.be.above(0);
  });
});
