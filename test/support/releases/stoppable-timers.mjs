import nodeTimers from 'node:timers';

/**
 * Lets this process's timeouts be held back. While they are, no poll, back-off or lease can end a
 * wait: only a message can. Call it before the library loads.
 */
export function makeTimersStoppable() {
  const timers = { stopped: false };
  const { setTimeout } = globalThis;
  // The first release uses the global, and later ones the module.
  globalThis.setTimeout = nodeTimers.setTimeout = (action, delay, ...args) => {
    const timer = setTimeout(() => (timers.stopped ? timer.refresh() : action(...args)), delay);
    return timer;
  };
  return timers;
}
