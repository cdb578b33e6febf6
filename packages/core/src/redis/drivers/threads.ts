import { Worker } from 'node:worker_threads';
import { runNeutral } from '../../context/neutral.js';
import type { Threads } from '../driver.js';
import { sharedClock } from './shared-clock.js';
import type * as Sources from './worker-source.js';

/**
 * Runs worker-main.ts from embedded text, since a bundled application has no file to start it from.
 */
export const threads: Threads = {
  clock: sharedClock,
  start(listener) {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- It is large, and may never be needed.
    const { renewerSource, watcherSource } = require('./worker-source.js') as typeof Sources;
    // Drop the application's flags, which may preload its code or treat this text as an ES module.
    const env = { ...process.env, NODE_OPTIONS: '' };
    // It makes little garbage, and V8 would otherwise set several megabytes aside for that.
    const resourceLimits = { maxYoungGenerationSizeMb: 1 };
    const options = {
      resourceLimits,
      eval: true,
      workerData: renewerSource,
      execArgv: [],
      env,
      name: 'leasehold',
    };
    const worker = runNeutral(() => new Worker(watcherSource, options));
    worker.on('message', (message) => listener.onMessage(message));
    worker.on('error', (error: Error) => listener.onExit(String(error?.message)));
    worker.on('exit', (code) => listener.onExit(`exit code ${code}`));
    worker.unref();
    return { post: (message) => worker.postMessage(message), stop: () => worker.terminate() };
  },
};
