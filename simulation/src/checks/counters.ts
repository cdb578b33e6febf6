import { LATCH, SEMAPHORE } from '../ledger/formats.js';
import type { Resource } from '../ledger/resource.js';
import { COUNT_DOWN } from '../workloads/counters.js';
import type { Process } from '../world/process.js';
import type { Check } from './check.js';

const valueOf = ({ deployment, name }: Resource): number =>
  Number(deployment.primary.store.read(name, 'string') ?? 0);
const isIntact = ({ deployment }: Resource): boolean => deployment.lostDataAt === -Infinity;

/** No permit is minted. None is lost either, but by a crash, a close or an outlasted clean-up. */
export const permitsAddUp: Check = ({ events, ledger, loop, allFaults, plan }, fail) => {
  const users = new Set<Process>();
  let mayHaveGivenUp = false;
  let calmAt = 0;
  const pools = (): Resource[] =>
    ledger.resources.filter((each) => each.traits.format !== LATCH && isIntact(each));
  events.on('callBegan', ({ thread }) => users.add(thread.process));
  events.on('timePassed', () => {
    if (loop.now >= allFaults.calmFrom) calmAt = loop.now;
    mayHaveGivenUp ||= loop.now - calmAt > plan.settings.watchdogTimeout;
  });
  events.on('executed', () => {
    for (const pool of pools()) {
      const room = pool.room();
      if (room < 0 || room > pool.traits.capacity)
        fail(`${pool.name} has ${room} free of ${pool.traits.capacity}`);
    }
  });
  events.on('settled', () => {
    if (mayHaveGivenUp || [...users].some(({ state, isClosing }) => state === 'dead' || isClosing))
      return;
    for (const pool of pools()) {
      const { format, capacity } = pool.traits;
      if (format === SEMAPHORE && valueOf(pool) < capacity) {
        fail(`All is given back, but ${pool.name} has ${valueOf(pool)} free of ${capacity}`);
      }
    }
  });
};

/** Each count-down counts once, and a latch opens only at zero. */
export const latchCounts: Check = ({ events, ledger }, fail) => {
  let [begun, done] = [0, 0];
  events.on('callBegan', ({ label }) => (begun += Number(label === COUNT_DOWN)));
  events.on('callEnded', ({ label, resources: [resource] }, outcome) => {
    if (outcome !== 'done' || resource?.traits.format !== LATCH) return;
    if (label === COUNT_DOWN) done++;
    else if (begun < resource.traits.capacity)
      fail(`${resource.name} opened after ${begun} count-downs`);
  });
  events.on('step', () => {
    const latch = ledger.resources.find(({ traits }) => traits.format === LATCH);
    if (latch === undefined) return;
    const { capacity } = latch.traits;
    const counted = capacity - valueOf(latch);
    if (counted > begun || (isIntact(latch) && counted < Math.min(done, capacity))) {
      fail(`${latch.name} has counted ${counted}, of ${begun} count-downs begun and ${done} done`);
    }
  });
};
