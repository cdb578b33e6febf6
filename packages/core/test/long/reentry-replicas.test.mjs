import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

describe('a write to a hold that stands, where the primary has a replica', () => {
  const fixture = useRedis('sentinel');

  async function waitsSoFar() {
    const stats = await fixture.redis.info('commandstats');
    return Number(/cmdstat_wait:calls=(\d+)/.exec(stats)?.[1] ?? 0);
  }

  const reenter = (options) => (lock, hold) => lock.withLock(() => 1, { hold, ...options });
  const cases = {
    'a re-entry under the watchdog': [false, reenter()],
    'a re-entry under a count of replicas': [true, reenter(), { count: 1, timeout: 2_500 }],
    'a re-entry with a longer lease': [true, reenter({ lease: 1_200_000 })],
    extend: [true, (_, hold) => hold.extend(1_200_000)],
  };
  for (const [write, [waits, action, replicas]] of Object.entries(cases)) {
    it(`${waits ? 'waits' : 'does not wait'} for it: ${write}`, async () => {
      const lock = fixture.client({ watchdogTimeout: 600_000, replicas }).getLock(fixture.name);
      await lock.withLock(async (hold) => {
        const before = await waitsSoFar();
        await action(lock, hold);
        expect((await waitsSoFar()) > before).to.equal(waits);
      });
    });
  }
});
