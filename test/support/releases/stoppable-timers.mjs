/**
 * Lets this process's timeouts be held back. While they are, no poll, back-off or lease can end a
 * wait: only a message can. Call it before the library loads.
 */
export function makeTimersStoppable() {
  const timers = { stopped: false };
  const { setTimeout } = globalThis;
  globalThis.setTimeout = (action, delay, ...args) => {
    const timer = setTimeout(() => (timers.stopped ? timer.refresh() : action(...args)), delay);
    return timer;
  };
  return timers;
}
