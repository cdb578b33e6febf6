import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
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

/** Replaces `from` by `to` in a built `file`, and expects the check `failing` to notice in a real run. */
export function itCatches(bug, { file, from, to, failing, isEnough, ...settings }) {
  it(`${failing}: ${bug}`, async function () {
    this.timeout(150_000);
    const source = readFileSync(new URL(`../../../packages/${file}`, import.meta.url), 'utf8');
    expect(source.split(from).length - 1, `how often ${file} has ${from}`).to.equal(1);

    const { env } = process;
    const NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(hook)}`;
    process.env = { ...env, NODE_OPTIONS, CHAOS_PLANT: JSON.stringify({ file, from, to }) };
    const history = await run({ ...QUIET, ...settings }, isEnough).finally(
      () => (process.env = env),
    );
    const verdict = check(history);
    const failed = verdict.violations.map((violation) => violation.check);
    expect(failed, summarize(history, verdict)).to.include(failing);
  });
}
