import { createRequire } from 'node:module';
import { it, vi } from 'vitest';

createRequire(import.meta.url)('./suite.cjs')(it, {
  fake: () => vi.useFakeTimers(),
  restore: () => vi.useRealTimers(),
  advance: (time) => vi.advanceTimersByTimeAsync(time),
  advanceAtOnce: (time) => vi.advanceTimersByTime(time),
  setDate: (time) => vi.setSystemTime(time),
  countTimers: () => vi.getTimerCount(),
});
