// The library's worker thread has an ioredis of its own, inside the text of its program. So each
// thread is made to load this file first, and tells the main thread what it sees.
import { EventEmitter } from 'node:events';
import threads, { type MessagePort, type WorkerOptions } from 'node:worker_threads';
import type { ToWorker } from '@leasehold/core/dist/internal.js';
import type { RedisOptions } from 'ioredis';
import { clockSince } from '../clock.js';
import type { Span } from '../history.js';
import { LONGEST_UNRECORDED_GAP, TICK, WATCHDOG_TIMEOUT } from '../settings.js';
import { type Sender, tapIoredis } from './ioredis-tap.js';
import { type Exchange, WireTap } from './wire-tap.js';

type Sighting =
  | { readonly event: 'answer' | 'renewal'; readonly exchange: Exchange }
  | { readonly event: 'stall'; readonly span: Span };

const CHANNEL = 'thread-tap';
// The thread raises no event when it gives up on a renewal, which it does after twice this.
const PROMPT = WATCHDOG_TIMEOUT / 6;

/** Runs in the worker thread, and reports its traffic to the main thread. */
export function tapThisThread(origin: number, createdAt: number): void {
  const now = clockSince(origin);
  const tap = new WireTap(now);
  const channel = new threads.BroadcastChannel(CHANNEL).unref();
  const tell = (sighting: Sighting): void => channel.postMessage(sighting);
  tap.onAnswer = (exchange) => tell({ event: 'answer', exchange });
  tap.onRenewal = (exchange, wasCutOff) => {
    if (!wasCutOff && now() - exchange.sentAt < PROMPT) tell({ event: 'renewal', exchange });
  };

  // A busy machine can keep the thread from starting, or from running.
  let tickedAt = createdAt;
  setInterval(() => {
    const span = { from: tickedAt, until: (tickedAt = now()) };
    if (span.until - span.from > LONGEST_UNRECORDED_GAP) tell({ event: 'stall', span });
  }, TICK).unref();

  // With new directions for a client, the thread gives up the connections that it has made for it.
  const madeAt = new WeakMap<object, number>();
  const redirectedAt = new Map<string | undefined, number>();
  threads.parentPort?.on('message', ({ type, clientId }: ToWorker) => {
    if (type === 'directions') redirectedAt.set(clientId, now());
  });
  const isGivenUp = (client: Sender): boolean => {
    const clientId = (client.options as RedisOptions).connectionName?.split(':')[1];
    return (redirectedAt.get(clientId) ?? 0) > (madeAt.get(client) ?? Infinity);
  };

  // The classes cannot be imported, but their constructors come by here, as every emitter's does.
  const emitters = EventEmitter as unknown as { init: (...options: unknown[]) => void };
  const { init } = emitters;
  const tapped = new Set<Sender>();
  emitters.init = function (...options) {
    const prototype = Object.getPrototypeOf(this) as Sender;
    madeAt.set(this, now());
    if ('sendCommand' in prototype && !tapped.has(prototype)) {
      tapped.add(prototype);
      tapIoredis(prototype, tap, isGivenUp);
    }
    init.apply(this, options);
  };
}

/** Call it in the main thread, before any client is made. */
export function tapThreads(origin: number, tap: WireTap, onStall: (span: Span) => void): void {
  threads.Worker = class extends threads.Worker {
    constructor(program: string | URL, options?: WorkerOptions) {
      const prelude = `require(${JSON.stringify(__filename)}).tapThisThread(${origin}, ${tap.now()});`;
      super(options?.eval ? prelude + String(program) : program, options);
    }
  };

  function hear(sighting: Sighting): void {
    if (sighting.event === 'stall') return onStall(sighting.span);
    const { exchange } = sighting;
    if (sighting.event === 'renewal') return tap.onRenewal?.(exchange, false);
    for (const action of exchange.actions) tap.evidence.onAnswered(action, exchange.sentAt, true);
    tap.onAnswer?.(exchange);
  }

  const channel = new threads.BroadcastChannel(CHANNEL);
  channel.onmessage = (event) => hear((event as { data: Sighting }).data);
  channel.unref();
  tap.catchUp = () => {
    for (;;) {
      const received = threads.receiveMessageOnPort(channel as unknown as MessagePort);
      if (received === undefined) return;
      hear(received.message as Sighting);
    }
  };
}
