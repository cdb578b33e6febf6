import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';
import { Cluster, Redis } from 'ioredis';
import { clockSince } from '../clock.js';
import type { Delivery, FromWorker, Parcel, ToWorker, WorkerInput } from '../messages.js';
import { Random } from '../random.js';
import {
  crewOf,
  type Primitive,
  REPLICA_TIMEOUT,
  RESPONSE_TIMEOUT,
  WATCHDOG_TIMEOUT,
  workerOf,
} from '../settings.js';
import { Recorder } from './recorder.js';
import { StoreClient } from './store-client.js';
import { Task } from './task.js';
import { tapThreads } from './thread-tap.js';
import { TimerCensus } from './timers.js';
import { WireTap } from './wire-tap.js';
import { WORKLOADS } from './workloads.js';

const input = JSON.parse(process.argv[2] as string) as WorkerInput;
const { settings, address } = input;
const now = clockSince(input.origin);
const send = (message: FromWorker): void => void process.send?.(message);

const census = new TimerCensus();
const tap = new WireTap(now);
for (const { prototype } of [Redis, Cluster]) tap.attach(prototype);
const recorder = new Recorder(input.process, now, send, tapThreads(input.origin, tap));
const store = new StoreClient(send);
const finish = new AbortController();

// On a single server the client opens its own connection; elsewhere it is given one.
const redis =
  address.topology === 'single' ? `redis://${address.host}:${address.port}` : connectTo(address);
const client = createClient({
  redis,
  watchdogTimeout: WATCHDOG_TIMEOUT,
  responseTimeout: RESPONSE_TIMEOUT,
  onDeadlock: 'reject',
  replicas: settings.acknowledged ? { count: 1, timeout: REPLICA_TIMEOUT } : undefined,
});
client.on('renewalFailed', ({ owner }) => recorder.onRenewalFailed(owner));
client.on('deadlock', ({ cycle }) => recorder.onDeadlock(cycle));
tap.onAnswer = (exchange) => recorder.onAnswer(exchange);
tap.onRenewal = (exchange) => recorder.onRenewalAnswered(exchange);

const post = (parcel: Parcel): void => send({ type: 'parcel', parcel });
const surroundings = {
  topology: settings.topology,
  finish: finish.signal,
  recorder,
  store,
  tap,
  post,
};

function newTask(primitive: Primitive, purpose: number | string): Task {
  const random = new Random(settings.seed, `${input.process} ${primitive} ${purpose}`);
  return new Task(primitive, WORKLOADS[primitive](client, random), random, surroundings);
}

const claimant = newTask('ticket', 'claims');
const claims = new Set<Promise<void>>();

function claim(delivery: Delivery): void {
  if (finish.signal.aborted) return;
  const claimed = claimant.claim(delivery).finally(() => claims.delete(claimed));
  claims.add(claimed);
}

async function work(): Promise<void> {
  const primitives = crewOf(settings)[workerOf(input.process)] ?? [];
  await Promise.all(
    primitives.map(async (primitive) => {
      // Two tasks, so that locks also queue and change hands within a process. But a second
      // staller's wait would stand still with the first, and could not tell when the lock came free.
      const tasks = (primitive === 'stall' ? [1] : [1, 2]).map((n) => newTask(primitive, n));
      await Promise.all(tasks.map((task) => task.runUntilFinish()));
      await tasks[0]?.recover();
    }),
  );
  await Promise.all(claims);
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
  else if (message.type === 'claim') claim(message.delivery);
  else if (message.type === 'finish') finish.abort();
  else void close();
});
process.on('disconnect', () => process.exit(1));
send({ type: 'ready' });
void work();
