import { EventEmitter } from 'node:events';
import { createClient } from '@leasehold/core';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { connected } from './support.mjs';

describe('a redis option that will not do', () => {
  const fixture = useRedis('sentinel');
  const server = () => fixture.deployment.servers[0];
  const single = () => ({ topology: 'single', host: server().host, port: server().port });

  async function expectRefusal(redis, message) {
    const error = await failsWith('INVALID_ARGUMENT', () => createClient({ redis }));
    expect(error.message).to.match(message);
  }

  it('is named by its class, beside the clients that would', () =>
    expectRefusal(new EventEmitter(), /ioredis, iovalkey or node-redis.*"EventEmitter".*URL/));

  for (const library of [CLIENTS['node-redis5-resp2'], CLIENTS['node-redis6']]) {
    it(`may be a pool, a legacy wrapper or a lease of ${library.name}`, async () => {
      const { redis } = await connected(fixture, library, {}, single());
      await expectRefusal(redis.createPool(), /a pool of node-redis.*createClient/);
      await expectRefusal(redis.legacy(), /legacy\(\) wrapper.*made from/);
      const sentinel = (await connected(fixture, library)).redis;
      await sentinel.use((lease) => expectRefusal(lease, /a lease.*sentinel object itself/));
    });
  }

  it('may be a multi-db client', async () => {
    const databases = [{ options: { url: server().url } }];
    const { client } = CLIENTS['node-redis6'].load().createMultiDbClient({ databases });
    await expectRefusal(client, /multi-db client.*would free every lock/);
  });

  for (const library of Object.values(CLIENTS)) {
    it(`may be a closed client of ${library.name}, until it is connected again`, async () => {
      const { redis, close } = await connected(fixture, library, {}, single());
      await close();
      await until(() => redis.isOpen === false || redis.status === 'end');
      const lock = fixture.client({ redis }).getLock(fixture.name);
      expect((await failsWith('REDIS_UNAVAILABLE', lock.lock())).message).to.include('is closed');
      await redis.connect();
      expect(await lock.tryLock()).to.equal(true);
    });

    it(`may be a client of ${library.name} that was closed while it was reconnecting`, async () => {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      const where = { topology: 'single', ...Object.values(address.natMap)[0] };
      const { redis, close } = await connected(fixture, library, {}, where);
      const lock = fixture.client({ redis }).getLock(fixture.name);
      await lock.isLocked();
      proxy.goDown();
      await until(() => redis.isReady === false || redis.status === 'reconnecting');
      await close();
      expect((await failsWith('REDIS_UNAVAILABLE', lock.lock())).message).to.include('is closed');
    });
  }
});
