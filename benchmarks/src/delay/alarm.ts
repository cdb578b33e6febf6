// A thread that answers at the time that it is sent. A timer would be up to a millisecond early or
// late, depending on how busy the proxy is, and so give each library another delay.
import { parentPort } from 'node:worker_threads';
import { now } from '../clock.js';

const neverSet = new Int32Array(new SharedArrayBuffer(4));

parentPort?.on('message', (due: number) => {
  Atomics.wait(neverSet, 0, 0, Math.max(0, due - now()));
  parentPort?.postMessage(undefined);
});
