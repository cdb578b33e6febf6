import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

/** Runs the command in a process of its own, since a run takes over uncaught errors. */
export function simulate(flags, env = process.env) {
  return new Promise((resolve) => {
    const args = [MAIN, ...flags.split(' ')];
    execFile(process.execPath, args, { env, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}
