import { startDeployment, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { buildRelease, CURRENT } from './support/releases/build.mjs';
import { Party } from './support/releases/party.mjs';
import { itSharesLocksWith } from './support/releases/suite.mjs';

const FIRST_RELEASE = '65d120e1dc3e4dd13df1eb1ae5e55452fd91d746';

for (const topology of ['single', 'cluster']) {
  describe(`with the first release as the other party (${topology})`, () => {
    itSharesLocksWith(FIRST_RELEASE, topology);
  });
}

describe('with the first release as the other party, where there is no line', () => {
  let cluster, old, current;
  before(async () => {
    const entries = [await buildRelease(FIRST_RELEASE), CURRENT];
    cluster = await startDeployment('cluster');
    [old, current] = entries.map((it) => new Party(it, [cluster.address], { pubsub: 'classic' }));
  });
  after(() => Promise.all([old, current, cluster].map((it) => it?.stop())));

  it('wakes a fair waiter that has moved up to the front in its sleep', async () => {
    const server = await cluster.primaryOf('fair');
    const untilQueued = (count) =>
      until(async () => (await server.call('zcard', 'leasehold_queue:{fair}')) === count);
    await old.ask('take', 'fair lock', 'fair');
    const first = old.ask('take', 'fair lock', 'fair');
    await untilQueued(1);
    const second = current.ask('take', 'fair lock', 'fair');
    second.catch(() => {});
    await untilQueued(2);
    expect(await current.ask('isWaiting', 'fair')).to.equal(true);
    await current.ask('setTimersStopped', true);

    await old.ask('release', 'fair');
    await first;
    await old.ask('release', 'fair');
    await until(async () => !(await current.ask('isWaiting', 'fair')));
    await second;
    expect(await old.ask('canTake', 'fair lock', 'fair')).to.equal(false);
  });
});

describe('building a past release', () => {
  it('says what to do if the history lacks its commit', async () => {
    const error = await buildRelease('f'.repeat(40)).catch((caught) => caught);
    expect(error.message).to.include('git fetch --unshallow');
  });
});
