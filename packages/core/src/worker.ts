// The entry of the thread that renews under `maxStall`. The build turns it into drivers/worker-source.ts.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { Runtime } from './driver.js';
import { IoredisDriver } from './drivers/ioredis/ioredis-driver.js';
import { type Portable, sourceFrom } from './drivers/ioredis/portable.js';
import { sharedClock } from './drivers/shared-clock.js';
import { system } from './drivers/system.js';
import type { ToWorker } from './stand-in/messages.js';
import { Renewer } from './stand-in/renewer.js';

const port = parentPort as MessagePort;
const runtime: Runtime = {
  ...system,
  openDriver: (options) => new IoredisDriver(sourceFrom(workerData as Portable), options),
};

port.once('message', (setUp: ToWorker & { type: 'setUp' }) => {
  const renewer = new Renewer(setUp, runtime, sharedClock, (message) => port.postMessage(message));
  port.on('message', (message: ToWorker) => renewer.receive(message));
});
