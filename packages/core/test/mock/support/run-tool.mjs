import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const modules = fileURLToPath(new URL('../../../../../node_modules', import.meta.url));

const TEST_TIMEOUT = 60_000;
export const RUN_TIMEOUT = 150_000;
const JEST_CONFIG = { transform: {}, testMatch: ['**/jest.spec.cjs'], testTimeout: TEST_TIMEOUT };
const COMMANDS = {
  Jest: ['jest/bin/jest.js', '--json', '--runInBand', '--config', JSON.stringify(JEST_CONFIG)],
  Vitest: [
    ...['vitest/vitest.mjs', 'run', 'vitest.spec', '--reporter=json', '--no-cache'],
    `--testTimeout=${TEST_TIMEOUT}`,
  ],
  sinon: [
    ...['mocha/bin/mocha.js', 'sinon.spec.cjs', '--reporter=json', '--no-config'],
    `--timeout=${TEST_TIMEOUT}`,
  ],
};

/** Runs a tool's spec in a folder, and gives how many tests passed. It rejects if any failed. */
export async function runTool(tool, cwd, variables) {
  const [program, ...args] = COMMANDS[tool];
  const options = { cwd, env: { ...process.env, ...variables }, timeout: RUN_TIMEOUT };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [`${modules}/${program}`, ...args],
    options,
  ).catch((error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)));
  const { numPassedTests, stats } = JSON.parse(stdout);
  return numPassedTests ?? stats.passes;
}
