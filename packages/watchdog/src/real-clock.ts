import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { type Clock, createLeaseClock } from './clock.js';

/**
 * The original, if fake timers had replaced it before this module was loaded. Those of Jest, Vitest
 * and sinon are all @sinonjs/fake-timers, which keeps it on the fake's clock.
 */
function unfaked<Owner, Name extends keyof Owner & string>(owner: Owner, name: Name): Owner[Name] {
  const found = owner[name] as Owner[Name] & { clock?: Partial<Record<string, Owner[Name]>> };
  return found.clock?.[`_${name}`] ?? found;
}

const setTimeout = unfaked(timers, 'setTimeout');
const clearTimeout = unfaked(timers, 'clearTimeout');
const setImmediate = unfaked(timers, 'setImmediate');
const nextTick = unfaked(process, 'nextTick');
const RealDate = unfaked(globalThis, 'Date');
// A fake `now` is put on the object, and leaves the prototype's alone. Bun has it only on the object.
const prototype = Object.getPrototypeOf(performance) as typeof performance;
const now = ('now' in prototype ? prototype : performance).now.bind(performance);

export const realWallNow = (): number => RealDate.now();

/** Time that fake timers can neither stop nor advance, for leases that another machine counts. */
export const realClock: Clock = {
  now,
  leaseNow: createLeaseClock(now, realWallNow),
  setTimeout: (action, delay) => setTimeout(action, delay),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout | undefined),
  setImmediate: (action) => setImmediate(action),
  nextTick: (action) => nextTick(action),
};
