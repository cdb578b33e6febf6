import { FaultyProxy, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { namedClient } from '../support/clients.mjs';
import { aborted, failsWith } from '../support/fixture.mjs';
import {
  allowReplication,
  cutOff,
  DRIVERS_UNDER_TEST,
  hasShardedChannels,
  useReplicated,
  waitsFor,
} from './support.mjs';

/** Options for a connection of Leasehold's own, unless a user's client is under test. */
const ownConnection = (options) => (namedClient ? undefined : options);

for (const topology of ['sentinel', 'cluster']) {
  describe(`a failover on ${topology}`, () => {
    const fixture = useReplicated(topology);
    const replicas = { count: 1, timeout: 2_000 };

    for (const [version, ioredis] of Object.entries(DRIVERS_UNDER_TEST)) {
      const client = (options) => fixture.client({ ...options, redis: ioredis.connect(fixture) });

      for (const failOver of ['failOver', 'failOverGracefully']) {
        it(`keeps a hold and its waiter through ${failOver}, with ${version}`, async () => {
          const { deployment, name } = fixture;
          const plain = await client().getLock(`{${name}}plain`).lock();
          const hold = await client({ replicas }).getLock(name).lock({ wait: 20_000 });
          const waiter = await waitsFor(fixture, client());
          await deployment[failOver](name);
          await hold.extend(60_000);
          expect(await (await deployment.primaryOf(name)).call('pttl', name)).to.be.above(30_000);
          await plain.release();
          await hold.release();
          await waiter.granted;
        });
      }
    }

    it('leaves a primary that went silent and was replaced', async () => {
      const { deployment, name } = fixture;
      const { address, proxy } = await deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      const { sentinels, natMap } = address;
      const redis = ownConnection(sentinels && { name: address.name, sentinels, natMap });
      const client = fixture.client({ redis, responseTimeout: 1_500 }, address);
      const hold = await client.getLock(name).lock({ wait: 20_000 });
      proxy.silenceNode(await deployment.primaryOf(name));
      await deployment.failOverGracefully(name);
      await client.getLock(`{${name}}`).withLock(() => undefined, { wait: 20_000 });
      await hold.release();
    });

    if (topology === 'cluster') {
      it('moves a sleeping waiter off a demoted primary', async () => {
        const { deployment, name } = fixture;
        const hold = await fixture.client().getLock(name).lock();
        const { client, proxy } = await fixture.faultyClient({ responseTimeout: 25_000 });
        const waiter = await waitsFor(fixture, client);
        const [old, heir] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
        const isSharded = await hasShardedChannels(heir);
        const untilHeardOn = (server) =>
          until(async () => !isSharded || (await server.call('pubsub', 'shardchannels')).length);
        // Without news of the failover, the client subscribes at the old primary again. The news
        // could come in the answer to any script, even one that is already on its way.
        for (const link of proxy.links) if (!link.isSubscriber) link.replies.hold();
        proxy.onRequest = (text, link) =>
          /\n(eval|evalsha|slots)\r/i.test(text) && link.replies.hold();
        await deployment.failOverGracefully(name);
        await untilHeardOn(old);
        proxy.onRequest = undefined;
        proxy.restore();
        await untilHeardOn(heir);
        await hold.release();
        await waiter.granted;
      });
    }

    if (topology === 'sentinel' && !namedClient) {
      it('survives a failover that is announced while it asks for the primary', async () => {
        const { deployment, name } = fixture;
        const proxy = await FaultyProxy.start(deployment.address.sentinels[0]);
        fixture.defer(() => proxy.stop());
        const sentinels = [{ host: proxy.host, port: proxy.port }];
        const redis = { name: deployment.address.name, sentinels, updateSentinels: false };
        const client = fixture.client({ redis, responseTimeout: 25_000, replicas: false });
        const lock = client.getLock(name);
        await lock.isLocked();
        // ioredis fails this unanswered attempt as it gives up, and the call must outlast that.
        const primary = await deployment.primaryOf();
        await primary.call('client', 'pause', 20_000, 'write');
        const call = lock.withLock(() => 'served', { wait: 40_000 }).catch((error) => error);
        await until(async () => /flags=b .*cmd=eval/.test(await primary.call('client', 'list')));
        const detector = await until(() => [...proxy.links].find((link) => link.isSubscriber));
        const asked = new Promise((resolve) => {
          proxy.onRequest = (text, link) => {
            if (text.includes('get-master-addr')) resolve(link.replies.hold());
          };
        });
        await primary.call('client', 'kill', 'type', 'normal');
        await primary.call('client', 'unpause');
        await asked;
        proxy.onRequest = undefined;
        await deployment.failOverGracefully();
        await until(() => !proxy.links.has(detector));
        proxy.restore();
        expect(await call).to.equal('served');
      });
    }

    it('renews on the new primary, and reports a hold that it lacks as lost', async () => {
      const { deployment, name } = fixture;
      const { address } = deployment;
      const redis = ownConnection(
        address.sentinels && { name: address.name, sentinels: address.sentinels },
      );
      const client = fixture.client({ redis, watchdogTimeout: 15_000 });
      const [primary, heir] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
      const kept = await client.getLock(`{${name}}`).lock();
      await fixture.client({ replicas }).getLock(`{${name}}2`).lock({ wait: 20_000 });
      const firstExpiry = Date.now() + (await primary.call('pttl', kept.name));
      await cutOff(primary, heir);
      const lost = await client.getLock(name).lock({ wait: 20_000 });
      await deployment.failOver(name);
      await allowReplication(heir);
      const expiry = async () => Date.now() + (await heir.call('pttl', kept.name));

      expect((await aborted(lost.signal)).message).to.include('no longer has it');
      await failsWith('LOCK_LOST', lost.release());
      await until(async () => (await expiry()) > firstExpiry + 2_000);
      await kept.release();
    });
  });
}
