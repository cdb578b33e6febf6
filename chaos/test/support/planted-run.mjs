import { expect } from 'chai';
import { environmentWith } from '../../../simulation/test/support/planted-environment.mjs';
import { check } from '../../dist/checker/check.js';
import { summarize } from '../../dist/report.js';
import { run } from '../../dist/run.js';

/** No faults, and two seconds of work. */
export const QUIET = {
  topology: 'single',
  driver: 'ioredis',
  clockSteps: false,
  duration: 0,
  calm: 2_000,
  workers: 3,
  seed: 1,
  replicas: 'auto',
};

/** Plants a bug of `plants.mjs` in the workers of a real run, and expects its check to fail. */
export function itCatches(bug, { edit, failing, isEnough, ...settings }) {
  it(`${failing}: ${bug}`, async function () {
    this.timeout(150_000);
    // The workers inherit the environment of this process.
    const { env } = process;
    process.env = environmentWith(edit);
    const history = await run({ ...QUIET, ...settings }, isEnough).finally(
      () => (process.env = env),
    );
    const verdict = check(history);
    const failed = verdict.violations.map((violation) => violation.check);
    expect(failed, summarize(history, verdict)).to.include(failing);
  });
}
