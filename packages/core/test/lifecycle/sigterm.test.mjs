import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

const candidate = new URL('children/candidate.mjs', import.meta.url);

describe('the documented SIGTERM line', () => {
  const fixture = useRedis();
  const nextMessage = async (child) => (await once(child, 'message'))[0];

  async function startFollower() {
    const child = fixture.fork(candidate);
    await until(async () => (await fixture.channels()).some((each) => each.includes('outbox')));
    return child;
  }

  it('tells the leader, and hands over once its function has settled', async () => {
    const election = fixture.client({ keyPrefix: fixture.name }).getLeaderElection('outbox');
    const leader = fixture.fork(candidate);
    expect(await nextMessage(leader)).to.equal('leading');
    const owner = await election.getLeader();
    const elected = nextMessage(await startFollower());

    leader.kill('SIGTERM');
    expect(await nextMessage(leader)).to.equal('told');
    expect(await election.getLeader()).to.equal(owner);
    leader.send('finish');
    expect(await once(leader, 'exit')).to.eql([0, null]);
    expect(await elected).to.equal('leading');
  });

  it('ends a follower cleanly', async () => {
    await fixture.client({ keyPrefix: fixture.name }).getLock('outbox').lock();
    await fixture.client({ keyPrefix: fixture.name }).getLock('other').lock();
    const follower = await startFollower();
    follower.kill('SIGTERM');
    expect(await once(follower, 'exit')).to.eql([0, null]);
  });
});
