import { createHook } from 'node:async_hooks';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

const LOOK_INTERVAL = 100;

/** Knows every timer in the process, including those that would not keep it alive. */
export class TimerCensus {
  private readonly origins = new Map<number, Error>();

  constructor() {
    createHook({
      init: (id, type) => void (type === 'Timeout' && this.origins.set(id, new Error())),
      destroy: (id) => void this.origins.delete(id),
    }).enable();
  }

  /** Gives timers a while to run out, and says where those that remain were set. */
  async lingering(patience = 5_000): Promise<string[]> {
    for (let left = patience; left > 0 && this.origins.size > 0; left -= LOOK_INTERVAL) {
      await sleep(LOOK_INTERVAL);
      // Node reports the end of a timer, such as that one, a turn later.
      await nextTurn();
      await nextTurn();
    }
    return [...this.origins.values()].map(({ stack = '' }) => {
      const frames = stack.split('\n').slice(2);
      return frames.find((frame) => !frame.includes('node:'))?.trim() ?? 'inside Node';
    });
  }
}
