import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { hasShardedChannels } from '../topology/support.mjs';
import { connected, driverOver, expectHandOver, openLink } from './support.mjs';

const listenersOf = (redis) =>
  redis.eventNames().map((event) => `${String(event)} ${redis.listenerCount(event)}`);

for (const topology of ['single', 'sentinel', 'cluster']) {
  describe(`a user's client on ${topology}`, () => {
    const fixture = useRedis(topology);

    for (const library of Object.values(CLIENTS)) {
      describe(library.name, () => {
        it('locks, waits and lists', async () => {
          const { redis } = await connected(fixture, library);
          await expectHandOver(fixture, { redis });
          const client = fixture.client({ redis });
          await client.getLock(fixture.name).lock();
          expect(await namesOf(client.list(`${fixture.name}*`))).to.eql([fixture.name]);
        });

        it('is left open, with no listener, by a client that was made before it connected', async () => {
          const { redis, close } = library.open(fixture.deployment.address, { lazyConnect: true });
          fixture.defer(close);
          const client = fixture.client({ redis });
          const connecting = redis.connect();
          await client.getLock(fixture.name).withLock(() => undefined);
          await connecting;
          await client.close();
          expect(await redis.get(fixture.name)).to.equal(null);
          const untouched = await connected(fixture, library);
          expect(listenersOf(redis)).to.have.members(listenersOf(untouched.redis));
        });

        it('is said to be closed once it is, even to a call that would wait for ever', async () => {
          const { redis, close } = await connected(fixture, library);
          const lock = fixture.client({ redis }).getLock(fixture.name);
          await lock.isLocked();
          await close();
          await until(() => redis.status !== 'ready');
          const error = await failsWith('REDIS_UNAVAILABLE', lock.lock());
          expect(error.message).to.match(/given as redis is closed.*Connect it again/);
        });

        it("names a wrong password of Leasehold's credentials", async () => {
          const { redis } = await connected(fixture, library);
          const credentials = () => ({ username: 'nobody', password: 'wrong' });
          const lock = fixture.client({ redis, credentials }).getLock(fixture.name);
          expect((await failsWith('REDIS_REFUSED', lock.tryLock())).message).to.include(
            'WRONGPASS',
          );
        });

        if (topology === 'sentinel') {
          it('has its locks in its db', async () => {
            const { redis } = await connected(fixture, library, { db: 3 });
            await fixture.client({ redis }).getLock(fixture.name).lock();
            expect([await redis.exists(fixture.name), await fixture.keys()]).to.eql([1, []]);
          });
        }

        if (topology === 'cluster') {
          it('finds the cluster from a client of another node', async () => {
            const owner = await fixture.deployment.primaryOf(fixture.name);
            const { host, port } = fixture.deployment.servers.find((each) => each !== owner);
            const { redis } = await connected(
              fixture,
              library,
              {},
              { topology: 'single', host, port },
            );
            await expectHandOver(fixture, { redis });
          });
        }

        if (library.isNodeRedis) {
          it('is said never to have been connected', async () => {
            const redis = fixture.bring({ lazyConnect: true }, undefined, library);
            const lock = fixture.client({ redis }).getLock(fixture.name);
            const error = await failsWith('REDIS_UNAVAILABLE', lock.lock());
            expect(error.message).to.match(/never been connected.*Await its connect\(\)/);
            await redis.connect();
            expect(await lock.tryLock()).to.equal(true);
          });
        }

        if (library.isNodeRedis && topology === 'cluster') {
          it('needs no connection of a cluster with minimizeConnections', async () => {
            const { redis } = await connected(fixture, library, { minimizeConnections: true });
            await expectHandOver(fixture, { redis });
          });

          it('ends a link that loses its sharded channel while it awaits a heartbeat', async () => {
            const { deployment, name } = fixture;
            const owner = await deployment.primaryOf(name);
            const { address, proxy } = await deployment.throughProxy();
            fixture.defer(() => proxy.stop());
            const { redis } = await connected(fixture, library, {}, address);
            const driver = await driverOver(fixture, redis);
            const node = driver.locate(`${owner.host}:${owner.port}`);
            const { link, ready, ended } = openLink(fixture, driver, { node });
            await ready;
            const isSharded = await hasShardedChannels(owner);
            await link.subscribe(name, isSharded);
            await link.send('ping', []);
            const subscriber = [...proxy.links].find((each) => each.isSubscriber);
            subscriber.requests.hold();
            const answer = link.send('ping', []).catch(() => undefined);
            await deployment.moveSlot(name);
            subscriber.requests.resume();
            // Redis 6.2 has no sharded channels, and a classic one stays.
            if (isSharded) expect((await ended).outcome).to.equal('unknown');
            else expect(await answer).to.match(/pong/i);
          });
        }
      });
    }
  });
}
