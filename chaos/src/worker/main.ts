import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';
import { clockSince } from '../clock.js';
import type { FromWorker, ToWorker, WorkerInput } from '../messages.js';
import { Random } from '../random.js';
import { primitivesOf, REPLICA_TIMEOUT, RESPONSE_TIMEOUT, WATCHDOG_TIMEOUT } from '../settings.js';
import { Recorder } from './recorder.js';
import { StoreClient } from './store-client.js';
import { Task } from './task.js';
import { TimerCensus } from './timers.js';
import { WireTap } from './wire-tap.js';
import { WORKLOADS } from './workloads.js';

const input = JSON.parse(process.argv[2] as string) as WorkerInput;
const { settings, address } = input;
const now = clockSince(input.origin);
const send = (message: FromWorker): void => void process.send?.(message);

const census = new TimerCensus();
const tap = new WireTap(now);
const recorder = new Recorder(input.process, now, send);
const store = new StoreClient(send);
const finish = new AbortController();

// On a single server the client opens its own connection; elsewhere it is given one.
const redis =
  address.topology === 'single' ? `redis://${address.host}:${address.port}` : connectTo(address);
const client = createClient({
  redis,
  watchdogTimeout: WATCHDOG_TIMEOUT,
  responseTimeout: RESPONSE_TIMEOUT,
  replicas: settings.acknowledged ? { count: 1, timeout: REPLICA_TIMEOUT } : undefined,
});
client.on('renewalFailed', ({ owner }) => recorder.onRenewalFailed(owner));
tap.onAnswer = (exchange) => recorder.onAnswer(exchange);
tap.onRenewal = (exchange) => recorder.onRenewalAnswered(exchange);

async function work(): Promise<void> {
  const surroundings = { topology: settings.topology, finish: finish.signal, recorder, store, tap };
  await Promise.all(
    primitivesOf(settings).map(async (primitive) => {
      // Two tasks, so that locks also queue and change hands within a process.
      const tasks = [1, 2].map((number) => {
        const random = new Random(settings.seed, `${input.process} ${primitive} ${number}`);
        const workload = WORKLOADS[primitive](client, random);
        return new Task(primitive, workload, random, surroundings);
      });
      await Promise.all(tasks.map((task) => task.runUntilFinish()));
      await tasks[0]?.recover();
    }),
  );
  recorder.stop();
  // Before close(), which would sweep away what had leaked.
  send({ type: 'idle', timers: await census.lingering() });
}

/** The process must then end by itself. */
async function close(): Promise<void> {
  await client.close();
  if (typeof redis !== 'string') redis.disconnect();
  process.channel?.unref();
}

process.on('message', (message: ToWorker) => {
  if (message.type === 'answer') store.onAnswer(message.id, message.value);
  else if (message.type === 'finish') finish.abort();
  else void close();
});
process.on('disconnect', () => process.exit(1));
send({ type: 'ready' });
void work();
