import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { namedClient } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';
import { counters } from './counters.mjs';
import { everyday } from './everyday.mjs';
import { exclusion } from './exclusion.mjs';
import { contractTests } from './harness.mjs';
import { losses } from './losses.mjs';
import { lostReplies } from './lost-replies.mjs';
import { passingTrouble } from './passing-trouble.mjs';
import { queries } from './queries.mjs';
import { serverTrouble } from './server-trouble.mjs';
import { singleFlight } from './single-flight.mjs';

/** What every leased primitive must do when it is used as a mutex. */
export function contractSuite(topology) {
  const on = namedClient ? `, ${namedClient.name}` : '';
  describe(`the contract of every leased primitive (${topology}${on})`, () => {
    const fixture = useRedis(topology);
    const isProxy = topology === 'twemproxy';
    if (namedClient) {
      it('runs on the named client, which fails it by closing', async () => {
        const lock = fixture.client().getLock(fixture.name);
        await lock.isLocked();
        const redis = fixture.redisFor();
        expect(namedClient.hasMade(redis)).to.equal(true);
        await (redis.destroy ?? redis.disconnect).call(redis);
        await until(() =>
          lock.isLocked().then(
            () => false,
            ({ message }) => message.includes('is closed'),
          ),
        );
      });
    }
    counters(fixture);
    queries(fixture);
    everyday(fixture);
    singleFlight(fixture);
    for (const part of [exclusion, lostReplies, losses, passingTrouble, serverTrouble]) {
      part(fixture, contractTests(fixture, isProxy), isProxy);
    }
  });
}
