import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_LEASE } from '../adapters/adapter.js';
import { count, onlyLeasehold, scaled, type Scenario } from './scenario.js';

const RENEWAL_ROUND = DEFAULT_LEASE / 3;
// What a hold costs once, when it turns out to last, is over by then.
const SETTLE = 4_000;

function idleScenario(id: string, size: number, usesSignal: boolean): Scenario {
  return {
    id,
    title: `What ${count(size)} idle holds cost Redis${usesSignal ? ', with their signals in use' : ''}`,
    optIn: true,
    metrics: [
      { key: 'cpu', label: 'CPU a hold and round, µs' },
      { key: 'commands', label: 'commands a hold and round' },
      { key: 'memory', label: 'memory a hold, B' },
      { key: 'lost', label: 'lost' },
    ],
    targets: [{ kind: 'must', metric: 'lost', bound: ['≤', 0] }],
    rounds: 1,
    duration: 4 * RENEWAL_ROUND,
    admits: onlyLeasehold,
    async round(bench, duration) {
      const { redis } = bench;
      const [worker] = await bench.workers(1);
      const empty = await redis.usage();
      await worker.call('takeHolds', redis.newName(), size, usesSignal);
      await sleep(Math.min(SETTLE, duration));
      const [before, sinceStart] = [await redis.usage(), await redis.startCounting()];
      await sleep(duration);
      const [{ commands, elapsed }, after] = [await sinceStart(), await redis.usage()];
      const lost = await worker.call('losses');
      await bench.keepWorkers(0);
      await redis.deleteOwnKeys();
      const renewals = (size * elapsed) / RENEWAL_ROUND;
      return {
        cpu: ((after.cpuSeconds - before.cpuSeconds) * 1e6) / renewals,
        commands: commands / renewals,
        memory: (after.bytes - empty.bytes) / size,
        lost,
      };
    },
  };
}

export function idleScenarios(scale: number): Scenario[] {
  const size = scaled(100_000, scale);
  return [idleScenario('idle', size, false), idleScenario('idle-signals', size, true)];
}
