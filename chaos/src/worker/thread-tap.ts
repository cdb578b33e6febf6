// The library's worker thread has an ioredis of its own, inside the text of its program. So each
// thread is made to load this file first, and tells the main thread what it sees.
import { EventEmitter } from 'node:events';
import threads, { type MessagePort, type WorkerOptions } from 'node:worker_threads';
import { clockSince } from '../clock.js';
import { WATCHDOG_TIMEOUT } from '../settings.js';
import { type Sender, tapIoredis } from './ioredis-tap.js';
import { type Exchange, WireTap } from './wire-tap.js';

interface Sighting {
  readonly event: 'onAnswer' | 'onRenewal';
  readonly exchange: Exchange;
}

const CHANNEL = 'thread-tap';
// The thread raises no event when it gives up on a renewal, which it does after twice this.
const PROMPT = WATCHDOG_TIMEOUT / 6;

/** In the worker thread. */
export function tapThisThread(origin: number): void {
  const now = clockSince(origin);
  const tap = new WireTap(now);
  const channel = new threads.BroadcastChannel(CHANNEL).unref();
  const tell = (sighting: Sighting): void => channel.postMessage(sighting);
  tap.onAnswer = (exchange) => tell({ event: 'onAnswer', exchange });
  tap.onRenewal = (exchange, wasCutOff) => {
    if (!wasCutOff && now() - exchange.sentAt < PROMPT) tell({ event: 'onRenewal', exchange });
  };

  // The classes cannot be imported, but their constructors come by here, as every emitter's does.
  const emitters = EventEmitter as unknown as { init: (...options: unknown[]) => void };
  const { init } = emitters;
  const tapped = new Set<Sender>();
  emitters.init = function (...options) {
    const prototype = Object.getPrototypeOf(this) as Sender;
    if ('sendCommand' in prototype && !tapped.has(prototype)) {
      tapped.add(prototype);
      tapIoredis(prototype, tap);
    }
    init.apply(this, options);
  };
}

/** In the main thread. Gives a way to hear of the threads' answers while the event loop is blocked. */
export function tapThreads(origin: number, tap: WireTap): () => void {
  const prelude = `require(${JSON.stringify(__filename)}).tapThisThread(${origin});`;
  threads.Worker = class extends threads.Worker {
    constructor(program: string | URL, options?: WorkerOptions) {
      super(options?.eval ? prelude + String(program) : program, options);
    }
  };

  const channel = new threads.BroadcastChannel(CHANNEL);
  const hear = ({ event, exchange }: Sighting): void => tap[event]?.(exchange, false);
  channel.onmessage = (event) => hear((event as { data: Sighting }).data);
  channel.unref();
  return () => {
    for (;;) {
      const received = threads.receiveMessageOnPort(channel as unknown as MessagePort);
      if (received === undefined) return;
      hear(received.message as Sighting);
    }
  };
}
