import { clockSince } from '../clock.js';
import { threadOf } from '../history.js';
import type { Delivery, FromWorker, Parcel, ToWorker, WorkerInput } from '../messages.js';
import { Random } from '../random.js';
import { crewOf, type Primitive, tasksOf, workerOf } from '../settings.js';
import { type Clients, openClients } from './clients.js';
import { ElectionFlow } from './election-flow.js';
import type { Flow } from './flow.js';
import { HandOverBlocker } from './hand-over-blocker.js';
import { LatchFlow } from './latch-flow.js';
import { Recorder } from './recorder.js';
import { SemaphoreFlow } from './semaphore-flow.js';
import { StoreClient } from './store-client.js';
import { Task } from './task.js';
import { tapThreads } from './thread-tap.js';
import { TimerCensus } from './timers.js';
import { WireTap } from './wire-tap.js';
import { type Held, WORKLOADS } from './workloads.js';

const input = JSON.parse(process.argv[2] as string) as WorkerInput;
const { settings } = input;
const now = clockSince(input.origin);
const send = (message: FromWorker): void => void process.send?.(message);

const census = new TimerCensus();
const tap = new WireTap(now);
const recorder = new Recorder(input.process, now, send, () => tap.catchUp());
tapThreads(input.origin, tap, (span) =>
  recorder.onStall({ process: threadOf(input.process), ...span }),
);
const store = new StoreClient(send);
const finish = new AbortController();

const opening = openClients(input, recorder, tap);
tap.onAnswer = (exchange) => recorder.onAnswer(exchange);
tap.onRenewal = (exchange) => recorder.onRenewalAnswered(exchange);

const worker = workerOf(input.process);
const primitives = crewOf(settings)[worker] ?? [];
const blocker = new HandOverBlocker(randomFor('hand-over', 'blocks'), recorder, finish.signal);
if (primitives.includes('hand-over')) tap.onHeard = (way) => blocker.onHeard(way);

const post = (parcel: Parcel): void => send({ type: 'parcel', parcel });
const surroundings = {
  settings,
  finish: finish.signal,
  recorder,
  store,
  tap,
  blocker,
  post,
};

function randomFor(primitive: Primitive, purpose: number | string): Random {
  return new Random(settings.seed, `${input.process} ${primitive} ${purpose}`);
}

function newTask(clients: Clients, primitive: Held, random: Random): Task {
  const workload = WORKLOADS[primitive](clients, random, surroundings);
  return new Task(primitive, workload, random, surroundings);
}

function newFlow(clients: Clients, primitive: Primitive, number: number): Flow {
  const { usual } = clients;
  const random = randomFor(primitive, number);
  if (primitive === 'semaphore') return new SemaphoreFlow(usual, random, surroundings);
  if (primitive === 'election') return new ElectionFlow(usual, random, surroundings);
  if (primitive !== 'latch') return newTask(clients, primitive, random);
  // The first worker is never killed.
  return new LatchFlow(usual, random, surroundings, input.process === '0.0' && number === 1);
}

const claimant = opening.then((clients) =>
  newTask(clients, 'ticket', randomFor('ticket', 'claims')),
);
const claims = new Set<Promise<void>>();

function claim(delivery: Delivery): void {
  if (finish.signal.aborted) return;
  const claimed = claimant
    .then((task) => task.claim(delivery))
    .finally(() => claims.delete(claimed));
  claims.add(claimed);
}

async function work(): Promise<void> {
  const clients = await opening;
  await Promise.all(
    primitives.map(async (primitive) => {
      const tasks = Array.from({ length: tasksOf(primitive) }, (_, n) =>
        newFlow(clients, primitive, n + 1),
      );
      await Promise.all(tasks.map((task) => task.runUntilFinish()));
      await clients.untilConnected();
      await tasks[0]?.recover();
    }),
  );
  await Promise.all(claims);
  recorder.stop();
  // Look for timers before close(), which would clear those that had leaked.
  send({ type: 'idle', timers: await census.lingering() });
}

/** The process must then end by itself. */
async function close(): Promise<void> {
  let state = 'close() has not resolved';
  // The coordinator quotes this if it has to kill the process.
  const explain = (): void => console.error(`${state}; ${process.getActiveResourcesInfo().join()}`);
  setTimeout(explain, 5_000).unref();
  await (await opening).close();
  state = 'close() has resolved';
  process.channel?.unref();
}

process.on('message', (message: ToWorker) => {
  if (message.type === 'answer') store.onAnswer(message.id, message.value);
  else if (message.type === 'claim') claim(message.delivery);
  else if (message.type === 'block')
    recorder.block(message.length, { looks: message.length % 2 === 0 });
  else if (message.type === 'blocked') blocker.onBlocked(message.step);
  else if (message.type === 'finish') finish.abort();
  else void close();
});
process.on('disconnect', () => process.exit(1));
send({ type: 'ready' });
void work();
