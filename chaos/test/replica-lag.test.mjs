import { startDeployment } from '@leasehold/testkit';
import { expect } from 'chai';
import { catchUp, holdBack } from '../dist/replica-lag.js';

describe('a replica that is held back', () => {
  let deployment;
  afterEach(() => deployment.stop());

  for (const topology of ['sentinel', 'cluster']) {
    it(`stays online, and is promoted without the latest writes, on ${topology}`, async () => {
      deployment = await startDeployment(topology, { replicas: true });
      const primary = await deployment.primaryOf('key');
      const replica = await deployment.replicaOf('key');
      await primary.call('set', 'key', 'before');
      await catchUp(replica, primary);
      const discardBacklog = await holdBack(replica);
      await primary.call('set', 'key', 'during');
      expect(await primary.call('wait', 1, 50)).to.equal(0);
      expect(await primary.call('info', 'replication')).to.include('state=online');

      await primary.kill();
      await discardBacklog();
      await deployment.failOver('key');
      expect(await replica.call('get', 'key')).to.equal('before');
    });
  }
});
