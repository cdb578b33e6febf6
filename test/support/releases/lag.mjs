import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';

/** Lets this process be slower off the mark than its rival, as a more distant one is. */
export function makeLaggable() {
  const lag = { ms: 0, pass: () => lag.ms > 0 && sleep(lag.ms) };
  const { emit } = Redis.prototype;
  Redis.prototype.emit = function (event, ...args) {
    if (lag.ms === 0 || !/^s?message/.test(String(event))) return emit.call(this, event, ...args);
    lag.pass().then(() => emit.call(this, event, ...args));
    return true;
  };
  return lag;
}
