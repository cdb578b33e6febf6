import { Subscriber } from '@leasehold/pubsub';
import { FaultyProxy, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';

describe('Subscriber on a real server', () => {
  let server, proxy, subscriber, heard;
  const listener = {
    onMessage: (message) => heard.push(message),
    onStatusChange() {},
    onSubscriptionRefused: (error) => heard.push(error.message),
  };

  beforeEach(async () => {
    server = await RedisServer.start();
    await server.call('acl', 'setuser', 'u', 'on', '>p', '+@all', 'resetchannels', '&open');
    proxy = await FaultyProxy.start(server);
    heard = [];
    const options = { username: 'u', password: 'p', retryStrategy: null, disconnectTimeout: 0 };
    subscriber = new Subscriber({
      connect: () => new Redis(proxy.url, options),
      responseTimeout: 500,
    });
    subscriber.subscribe('open', listener);
    await until(() => subscriber.isLive('open'));
  });
  afterEach(async () => {
    subscriber.close();
    await proxy.stop();
    await server.stop();
  });

  async function expectDelivery() {
    await until(() => subscriber.isLive('open'));
    await server.call('publish', 'open', 'hello');
    await until(() => heard.includes('hello'));
  }

  for (const fault of ['goDown', 'silence']) {
    it(`notices ${fault}, and subscribes again`, async () => {
      proxy[fault]();
      await until(() => !subscriber.isLive('open'));
      proxy.restore();
      await expectDelivery();
    });
  }

  it('reports a refused channel, and keeps the others', async () => {
    subscriber.subscribe('secret', listener);
    expect(await until(() => heard[0])).to.match(/^NOPERM/);
    expect(subscriber.listenerCount('secret')).to.equal(0);
    await expectDelivery();
  });

  it('leaves no subscription when it is closed', async () => {
    expect(await server.call('pubsub', 'channels')).to.eql(['open']);
    subscriber.close();
    await until(async () => (await server.call('pubsub', 'channels')).length === 0);
  });
});
