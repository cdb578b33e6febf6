import { startDeployment, SteppedClock, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';

describe('a failover of Sentinel', () => {
  let clock;
  let deployment;
  let listener;
  afterEach(async () => {
    listener?.disconnect();
    await deployment?.stop();
    clock?.discard();
    clock = undefined;
  });

  it('takes place though a step of its clock makes the replica seem long cut off', async () => {
    clock = new SteppedClock();
    deployment = await startDeployment('sentinel', { environment: clock.environment });
    const refusals = [];
    listener = new Redis(deployment.address.sentinels[0]);
    listener.on('message', (channel) => refusals.push(channel));
    await listener.subscribe('-failover-abort-no-good-slave');
    const [primary, replica] = [await deployment.primaryOf(), await deployment.replicaOf()];
    await replica.call('config', 'set', 'masterauth', 'not the password');
    await primary.call('client', 'kill', 'type', 'replica');
    await replica.call('ping');
    // The longest lag, the largest step, and the second that the replica rounds to.
    clock.setOffset(700 + 2_400 + 1_000);
    await deployment.failOver();
    expect(await deployment.primaryOf()).to.equal(replica);
    expect(refusals).to.deep.equal([]);
  });

  it('is not begun while a sentinel still takes the replica for a primary', async () => {
    deployment = await startDeployment('sentinel');
    listener = new Redis(deployment.address.sentinels[2]);
    const roleSeen = async () => {
      const [facts] = await listener.call('sentinel', 'replicas', deployment.address.name);
      return facts?.[facts.indexOf('role-reported') + 1];
    };
    const split = await deployment.split();
    await until(async () => (await roleSeen()) === 'master');
    await split.depose();
    await deployment.replicaOf();
    expect(await roleSeen()).to.equal('slave');
  });
});
