import { namedClient } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';
import { exclusion } from './exclusion.mjs';
import { contractTests } from './harness.mjs';
import { losses } from './losses.mjs';
import { lostReplies } from './lost-replies.mjs';
import { passingTrouble } from './passing-trouble.mjs';
import { serverTrouble } from './server-trouble.mjs';

/** What every leased primitive must do when it is used as a mutex. */
export function contractSuite(topology) {
  const on = namedClient ? `, ${namedClient.name}` : '';
  describe(`the contract of every leased primitive (${topology}${on})`, () => {
    const fixture = useRedis(topology);
    const isProxy = topology === 'twemproxy';
    for (const part of [exclusion, lostReplies, losses, passingTrouble, serverTrouble]) {
      part(fixture, contractTests(fixture, isProxy), isProxy);
    }
  });
}
