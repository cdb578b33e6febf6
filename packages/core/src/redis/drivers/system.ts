import { randomUUID } from 'node:crypto';
import { realClock } from '@leasehold/watchdog';
import { detach } from '../../context/context.js';
import type { Runtime } from '../driver.js';

/** What `process.nextTick` has while Jest, Vitest or sinon fakes it. */
interface FakeTicks {
  readonly clock?: { runMicrotasks?(): void };
}

// A client with a call in flight reads the clock at least once a second, which renews this period.
const RUN_FAKE_TICKS_FOR = 1_500;

// The global `process` is a getter, which would slow every reading of the clock.
const { process } = globalThis;

let runsFakeTicksUntil: number | undefined;

/**
 * Redis clients and Node's sockets connect and close through `process.nextTick`, so a fake one would
 * stop them. This runs what it has queued while a client is at work, and moves no fake time.
 */
function runFakeTicks(fake = (process.nextTick as FakeTicks).clock): void {
  const runAgain = (): void => {
    const current = (process.nextTick as FakeTicks).clock;
    if (current && realClock.now() < (runsFakeTicksUntil ?? 0)) runFakeTicks(current);
    else runsFakeTicksUntil = undefined;
    // Run them even if the fake has been uninstalled meanwhile, or they would never run.
    fake?.runMicrotasks?.();
  };
  system.clock.setTimeout(runAgain, 1).unref();
}

function now(): number {
  const time = realClock.now();
  if ((process.nextTick as FakeTicks).clock !== undefined) {
    if (runsFakeTicksUntil === undefined) runFakeTicks();
    runsFakeTicksUntil = time + RUN_FAKE_TICKS_FOR;
  }
  return time;
}

/** Real time, since Redis counts leases in it whatever a test fakes. Its timers inherit no hold. */
export const system: Omit<Runtime, 'openDriver'> = {
  clock: {
    ...realClock,
    now,
    setTimeout: (action, delay) => detach(() => realClock.setTimeout(action, delay)),
    nextTick: (action) => detach(() => realClock.nextTick(action)),
  },
  random: {
    fraction: () => Math.random(),
    // Node builds a UUID from twenty joined strings. Flatten it once, or V8 walks them in each
    // request.
    uuid: () => Buffer.from(randomUUID()).toString(),
  },
};
