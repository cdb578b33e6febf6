const sinon = require('sinon');

let clock;

require('./suite.cjs')(it, {
  fake: () => (clock = sinon.useFakeTimers()),
  restore: () => clock.restore(),
  advance: (time) => clock.tickAsync(time),
  advanceAtOnce: (time) => clock.tick(time),
  setDate: (time) => clock.setSystemTime(time),
  countTimers: () => clock.countTimers(),
});
