import { TimerCensus } from '../../dist/worker/timers.js';

const census = new TimerCensus();
clearTimeout(setTimeout(() => {}, 60_000));
setTimeout(() => {}, 1);
(function leak() {
  setInterval(() => {}, 60_000).unref();
})();
console.log(JSON.stringify(await census.lingering(200)));
