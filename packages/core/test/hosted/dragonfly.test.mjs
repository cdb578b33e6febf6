import { hasShardedChannels } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { startDragonflyBefore } from './support/dragonfly.mjs';

// The imitation needs a server that has sharded pub/sub itself.
if (hasShardedChannels()) {
  describe('Dragonfly in cluster mode, imitated', () => {
    const fixture = useRedis('sharded');
    let dragonfly;
    before(async () => (dragonfly = await startDragonflyBefore(fixture.deployment.servers[0])));
    after(() => dragonfly?.stop());

    const sources = {
      'its URL': () => `redis://${dragonfly.host}:${dragonfly.port}`,
      'a cluster client': () => {
        const node = { host: dragonfly.host, port: dragonfly.port };
        return fixture.connect({}, { topology: 'cluster', nodes: [node], natMap: () => node });
      },
    };
    for (const [how, redis] of Object.entries(sources)) {
      for (const factory of ['getLock', 'getFairLock']) {
        it(`wakes a waiter of ${factory} with no option, given ${how}`, async () => {
          const [lock, wanted] = [1, 2].map(() =>
            fixture.client({ redis: redis() })[factory](fixture.name),
          );
          const hold = await lock.lock(600_000);
          const waiting = wanted.withLock(() => 'woken');
          await Promise.race([waiting, fixture.untilSubscribed()]);
          await hold.release();
          expect(await waiting).to.equal('woken');
        });
      }

      it(`declares the receipt of an attempt, given ${how}`, async () => {
        await fixture.client({ redis: redis() }).getLock(fixture.name).lock();
        const attempt = dragonfly.requests.findLast((words) => words.includes('unless'));
        const keys = attempt.slice(3, 3 + Number(attempt[2]));
        expect(keys).to.deep.equal([fixture.name, attempt[attempt.indexOf('unless') + 1]]);
      });
    }
  });
}
