import { FaultyProxy } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';
import { connected } from './support.mjs';

describe('a node-redis sentinel object that has missed a failover', () => {
  const fixture = useRedis('sentinel');

  it('is sent to look again when Leasehold meets the old primary', async () => {
    const { address } = fixture.deployment;
    const clients = [];
    for (const library of ['node-redis5-resp2', 'node-redis6']) {
      const proxy = await FaultyProxy.start(address.sentinels[0]);
      fixture.defer(() => proxy.stop());
      const sentinels = [{ host: proxy.host, port: proxy.port }];
      const { redis } = await connected(fixture, CLIENTS[library], {}, { ...address, sentinels });
      clients.push(fixture.client({ redis, responseTimeout: 10_000 }));
      await clients.at(-1).getLock(fixture.name).isLocked();
      for (const link of proxy.links) link.replies.hold();
    }
    await fixture.deployment.failOverGracefully();
    for (const client of clients) {
      expect(await client.getLock(fixture.name).withLock(() => 'granted')).to.equal('granted');
    }
  });
});
