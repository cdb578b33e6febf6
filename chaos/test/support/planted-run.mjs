import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { applyEdit } from '../../../simulation/dist/plants/patch/edit.js';
import { readProduct } from '../../../simulation/dist/plants/patch/product.js';
import { check } from '../../dist/checker/check.js';
import { summarize } from '../../dist/report.js';
import { run } from '../../dist/run.js';

const hook = fileURLToPath(new URL('plant.cjs', import.meta.url));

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
    const CHAOS_PLANT = JSON.stringify(applyEdit(edit, readProduct()));
    const { env } = process;
    const NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(hook)}`;
    process.env = { ...env, NODE_OPTIONS, CHAOS_PLANT };
    const history = await run({ ...QUIET, ...settings }, isEnough).finally(
      () => (process.env = env),
    );
    const verdict = check(history);
    const failed = verdict.violations.map((violation) => violation.check);
    expect(failed, summarize(history, verdict)).to.include(failing);
  });
}
