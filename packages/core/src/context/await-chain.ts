// Finds out which holders are awaiting a call.
//
// V8's async stack trace lists the functions that await a promise, and those that await them. Each
// holder awaits its work through an async function of its own, its marker. So a holder awaits a call
// exactly if its marker is in the trace of that call's promise.
import type { Clock } from '@leasehold/watchdog';
import { soon } from '../util/timers.js';

/** One running function that holds locks. */
export interface Holder {
  readonly marker: (...args: never[]) => Promise<unknown>;
  /** False once it has returned, and so awaits nothing. */
  readonly isRunning: boolean;
}

/** The `resolve` function of a call's promise. V8 follows it to that promise. */
export type Resolver = (value: never) => void;

/** The names of the functions that await a call. */
export type AwaitChain = ReadonlySet<string | null>;

// Promises that await each other in a ring give a trace with no end.
const MOST_FRAMES = 2_000;
// A process can load this package twice, and the copies must not give out the same names.
const COUNTER = Symbol.for('leasehold.markerCount');
const PREFIX = 'leasehold holder ';
const EMPTY: AwaitChain = new Set();

const namesOf = (_: Error, frames: NodeJS.CallSite[]): AwaitChain =>
  new Set(frames.map((frame) => frame.getFunctionName()));

let selfTest: 'due' | 'failed' | 'passed' = 'due';

export function isNamed({ marker }: Holder): boolean {
  return marker.name.startsWith(PREFIX);
}

/** The name under which a holder appears in a chain. Few need one, so it is given on first use. */
export function nameOf(holder: Holder): string {
  if (!isNamed(holder)) {
    const counter = process as { [COUNTER]?: number };
    counter[COUNTER] = (counter[COUNTER] ?? 0) + 1;
    Object.defineProperty(holder.marker, 'name', { value: PREFIX + counter[COUNTER] });
  }
  return holder.marker.name;
}

/** Whether this runtime has been found to hide await chains. */
export function areChainsHidden(): boolean {
  return selfTest === 'failed';
}

/**
 * Reports who awaits a call that has not settled. Call `nameOf` on its possible holders first. The
 * chain is read after the pending promise jobs, since `return promise` is linked up in such a job.
 */
export function readAwaitChain(
  clock: Pick<Clock, 'nextTick'>,
  resolver: Resolver,
  report: (chain: AwaitChain) => void,
): void {
  const look = (): void =>
    lookFrom(resolver, (chain) => report(selfTest === 'passed' ? chain : EMPTY));
  soon(() => {
    // Run the self-test in a job of its own. In a holder's job its promises would be intercepted,
    // and would be linked up too late.
    if (selfTest === 'due') runSelfTest();
    clock.nextTick(look);
  });
}

/**
 * Starts an async function whose result would go to `resolver`, so that its stack trace lists the
 * call's awaiters. The function never returns, so the call is not resolved.
 */
function lookFrom(resolver: Resolver, report: (chain: AwaitChain) => void): void {
  const job = async (): Promise<never> => {
    await Promise.resolve();
    const chain = captureChain();
    soon(() => report(chain));
    return await new Promise<never>(() => undefined);
  };
  void job().then(resolver);
}

function captureChain(): AwaitChain {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- It is only put back.
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace: { stack?: unknown } = {};
  // Unlike an assignment, `Reflect.set` does not throw if `Error` is frozen.
  Reflect.set(Error, 'prepareStackTrace', namesOf);
  Reflect.set(Error, 'stackTraceLimit', MOST_FRAMES);
  try {
    Error.captureStackTrace(trace);
    return trace.stack instanceof Set ? (trace.stack as AwaitChain) : EMPTY;
  } finally {
    Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  }
}

/** A trace must show a function that awaits the call, and not one that has only started it. */
function runSelfTest(): void {
  selfTest = 'failed';
  const call = (): Promise<void> =>
    new Promise((resolve) => {
      lookFrom(resolve, (chain) => {
        if (chain.has(nameOf(awaiter)) && !chain.has(nameOf(starter))) selfTest = 'passed';
      });
    });
  const awaiter = { isRunning: true, marker: async () => await call().then(() => undefined) };
  const starter = {
    isRunning: true,
    marker: async () => {
      void awaiter.marker();
      await new Promise(() => undefined);
    },
  };
  nameOf(awaiter);
  nameOf(starter);
  void starter.marker();
}
