import { Worker } from 'node:worker_threads';
import { runNeutral } from '../context/neutral.js';
import type { Threads } from '../driver.js';
import { sharedClock } from './shared-clock.js';
import workerSource from './worker-source.js';

/** Runs worker.ts from its text, which has all that it needs: a bundled application has no file for it. */
export const threads: Threads = {
  clock: sharedClock,
  start(workerData, listener) {
    // Without the application's flags, which may preload its code or take this for a module.
    const env = { ...process.env, NODE_OPTIONS: '' };
    const options = { eval: true, workerData, execArgv: [], env, name: 'leasehold' };
    const worker = runNeutral(() => new Worker(workerSource, options));
    worker.on('message', (message) => listener.onMessage(message));
    worker.on('error', (error: Error) => listener.onExit(String(error?.message)));
    worker.on('exit', (code) => listener.onExit(`exit code ${code}`));
    worker.unref();
    return { post: (message) => worker.postMessage(message), stop: () => worker.terminate() };
  },
};
