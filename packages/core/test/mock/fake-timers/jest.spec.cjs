/* global jest */
require('./suite.cjs')(it, {
  fake: () => jest.useFakeTimers(),
  restore: () => jest.useRealTimers(),
  advance: (time) => jest.advanceTimersByTimeAsync(time),
  advanceAtOnce: (time) => jest.advanceTimersByTime(time),
  setDate: (time) => jest.setSystemTime(time),
  countTimers: () => jest.getTimerCount(),
  forgetModules: () => jest.resetModules(),
});
