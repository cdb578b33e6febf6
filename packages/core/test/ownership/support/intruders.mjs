// Ways for code that the holder does not await to start under its hold, or beside it.
//
// Each gets a scene. `holder(fn)` runs `fn` under the lock, and stays until the job has asked for
// the lock and has had time to get in. `stranger(fn)` runs `fn` as another request. `job()` is that
// request's work under the same lock. `briefly(promise)` awaits for as long as the holder stays.
import { EventEmitter, once } from 'node:events';
import { readFile } from 'node:fs';
import { connect, createServer } from 'node:net';
import { PassThrough } from 'node:stream';
import { listen, LOOPBACK } from '@leasehold/testkit';
import async from 'async';
import { Mutex } from 'async-mutex';
import Bottleneck from 'bottleneck';
import DataLoader from 'dataloader';
import fastq from 'fastq';
import { createPool } from 'generic-pool';
import pLimit3 from 'p-limit';
import pLimit7 from 'p-limit7';
import PQueue from 'p-queue';
import { firstValueFrom, mergeMap, Subject } from 'rxjs';
import { gate } from './forms.mjs';

/** A queue of one job at a time, in which `start(job, settle, next)` decides how promises link. */
function homeMadeQueue(start) {
  const line = [];
  const next = () => {
    line.shift();
    line[0]?.();
  };
  return (job) =>
    new Promise((resolve, reject) => {
      if (line.push(() => start(job, { resolve, reject }, next)) === 1) line[0]();
    });
}

/** Each makes the `add` of a queue that runs one job at a time. */
const QUEUES = {
  'p-queue': (queue = new PQueue({ concurrency: 1 })) => queue.add.bind(queue),
  'p-limit 3': () => pLimit3(1),
  'p-limit 7': () => pLimit7(1),
  fastq: () => fastq.promise((job) => job(), 1).push,
  'async.queue': () => async.queue(async (job) => await job(), 1).pushAsync,
  Bottleneck: (limiter = new Bottleneck({ maxConcurrent: 1 })) => limiter.schedule.bind(limiter),
  'async-mutex': (mutex = new Mutex()) => mutex.runExclusive.bind(mutex),
  'generic-pool'() {
    const pool = createPool({ create: async () => ({}), destroy: async () => {} }, { max: 1 });
    return (job) => pool.use(job);
  },
  'a queue that settles, then goes on': () =>
    homeMadeQueue((job, { resolve, reject }, next) => job().then(resolve, reject).then(next)),
  'a queue that goes on, then settles': () =>
    homeMadeQueue((job, { resolve }, next) => resolve(job().finally(next))),
  'a queue that goes on in a finally block': () =>
    homeMadeQueue((job, { resolve }, next) => {
      async function run() {
        try {
          return await job();
        } finally {
          next();
        }
      }
      resolve(run());
    }),
  'a chain of promises'() {
    let last = Promise.resolve();
    return (job) => {
      const result = last.then(job);
      last = result.catch(() => undefined);
      return result;
    };
  },
};

/** The stranger's job is next in line when the holder's own job ends. */
const behindTheHolder =
  (newQueue) =>
  ({ holder, stranger, job }) => {
    const add = newQueue();
    const ownJob = () => {
      const queued = gate();
      stranger(() => {
        const result = add(job);
        queued.open();
        return result;
      });
      return queued.opened.then(() => new Promise(setImmediate));
    };
    return holder(() => add(ownJob));
  };

/** The stranger has a job ready, which the holder then sets off without awaiting it. */
const setOff =
  (arrange) =>
  async ({ holder, stranger, job }) => {
    const ready = gate();
    stranger(() => arrange(job, ready.open));
    await holder(await ready.opened);
  };

/** The holder opens a batch, and the stranger joins it before it is dispatched. */
const inOneBatch =
  (newBatchFunction) =>
  ({ holder, stranger, job, briefly }) => {
    const joined = gate();
    const loader = new DataLoader(newBatchFunction(job), {
      batchScheduleFn: (dispatch) => joined.opened.then(dispatch),
    });
    return holder(() => {
      const own = loader.load('holder');
      stranger(() => Promise.all([loader.load('stranger'), joined.open()]));
      return briefly(own);
    });
  };

/** The holder starts the job and goes on. */
const leftBehind =
  (start) =>
  ({ holder, job }) =>
    holder(() => void start(job));

export const INTRUDERS = {
  ...Object.fromEntries(
    Object.entries(QUEUES).map(([name, newQueue]) => [
      `the next job in ${name}`,
      behindTheHolder(newQueue),
    ]),
  ),

  'a job in a paused p-queue that the holder starts': setOff((job, ready) => {
    const queue = new PQueue({ autoStart: false });
    ready(() => void queue.start());
    return queue.add(job);
  }),
  'a listener of an emitter': setOff((job, ready) => {
    const events = new EventEmitter();
    ready(() => events.emit('changed'));
    return new Promise((resolve) => events.on('changed', async () => resolve(await job())));
  }),
  'a listener of an EventTarget': setOff((job, ready) => {
    const controller = new AbortController();
    ready(() => controller.abort());
    return new Promise((resolve) => (controller.signal.onabort = () => resolve(job())));
  }),
  'the reader of a stream': setOff((job, ready) => {
    const stream = new PassThrough();
    ready(() => stream.write('x'));
    return new Promise((resolve) => stream.once('data', () => resolve(job())));
  }),
  'a subscriber of an rxjs Subject': setOff((job, ready) => {
    const subject = new Subject();
    ready(() => subject.next());
    return firstValueFrom(subject.pipe(mergeMap(job)));
  }),

  "a job in the holder's DataLoader batch": inOneBatch((job) => async (keys) => {
    return keys.map((key) => key === 'stranger' && job());
  }),
  "the function of the holder's DataLoader batch": inOneBatch((job) => async (keys) => {
    await job();
    return keys;
  }),

  'a job of a shared timer that the holder started'({ holder, stranger, job, defer }) {
    const due = [];
    return holder(() => {
      const timer = setInterval(() => due.shift()?.(), 1);
      defer(() => clearInterval(timer));
      stranger(() => new Promise((resolve) => due.push(() => resolve(job()))));
    });
  },
  async 'a callback of a socket that the holder opened'({ holder, job, defer }) {
    const server = createServer((socket) => socket.end('x'));
    const port = await listen(server);
    defer(() => void server.close());
    await holder(() => once(connect(port, LOOPBACK).once('data', job), 'close'));
  },
  'a cached promise that only the stranger awaits': ({ holder, stranger, job }) =>
    holder(() => {
      const cached = new Promise(setImmediate).then(job);
      stranger(() => cached);
    }),
  'a cached promise that both await': ({ holder, stranger, job, briefly }) =>
    holder(() => {
      const cached = new Promise(setImmediate).then(job);
      stranger(() => cached);
      return briefly(cached);
    }),
  async "a stranger's own call that the holder comes to await"({
    holder,
    elsewhere,
    job,
    briefly,
  }) {
    const held = gate();
    const call = elsewhere(() => held.opened.then(job));
    await holder(() => {
      held.open();
      return briefly(call);
    });
  },

  'the loser of a Promise.race': ({ holder, job }) =>
    holder(() => Promise.race([new Promise(setImmediate).then(job), Promise.resolve()])),
  'the rest of a Promise.all that has failed': ({ holder, job }) =>
    holder(() =>
      Promise.all([new Promise(setImmediate).then(job), Promise.reject()]).catch(String),
    ),
  'a call that is not awaited': leftBehind((job) => job()),
  'a .then that is not returned': leftBehind((job) => Promise.resolve().then(job)),
  'an async forEach': leftBehind((job) => [1].forEach(async () => await job())),
  'a timer': leftBehind((job) => setTimeout(job, 1)),
  'an immediate': leftBehind(setImmediate),
  'a next tick': leftBehind(process.nextTick),
  'a microtask': leftBehind(queueMicrotask),
  'a file callback': leftBehind((job) => readFile(new URL(import.meta.url), job)),
  'a new client.thread that the holder awaits': ({ holder, client, job, briefly }) =>
    holder(() => briefly(client.thread(job))),
};
