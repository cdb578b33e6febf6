// The entry of the watchdog's worker thread. The build turns it, and worker-renewer.ts, into text in
// redis/drivers/worker-source.ts.
import { compileFunction } from 'node:vm';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { sharedClock, workerClock } from '../redis/drivers/shared-clock.js';
import type { ToWorker } from '../lease/worker/messages.js';
import { StallWatcher } from '../lease/worker/stall-watcher.js';
import type * as RenewerModule from './worker-renewer.js';

const port = parentPort as MessagePort;
let loaded: typeof RenewerModule | undefined;

/** Loaded at the first stall, since it contains all of ioredis, which takes memory. */
function loadRenewer(): typeof RenewerModule {
  const module = { exports: {} };
  compileFunction(workerData as string, ['module', 'require']).call(undefined, module, require);
  return module.exports as typeof RenewerModule;
}

const watcher = new StallWatcher({
  clock: workerClock,
  sharedClock,
  send: (message) => port.postMessage(message),
  openRenewer: (input) => (loaded ??= loadRenewer()).openRenewer(input),
});
port.on('message', (message: ToWorker) => watcher.receive(message));
process.on('uncaughtException', (error) => watcher.recover(String(error)));
