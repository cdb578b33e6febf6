import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Subscriber } from '@leasehold/pubsub';
import { FaultyProxy, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';

describe('a subscriber whose connection is still shaking hands', () => {
  const listener = { onMessage() {}, onStatusChange() {}, onSubscriptionRefused() {} };
  let server, proxy, subscriber, connection;

  beforeEach(async () => {
    server = await RedisServer.start();
    proxy = await FaultyProxy.start(server);
    proxy.silence();
    const options = { enableReadyCheck: false, retryStrategy: () => null };
    subscriber = new Subscriber({
      connect: () => (connection = new Redis(proxy.url, options)),
      responseTimeout: 30_000,
    });
  });
  afterEach(async () => {
    subscriber.close();
    await proxy.stop();
    await server.stop();
  });

  /** The channels that Redis has, once it has run everything that was asked so far. */
  async function finishHandshake() {
    proxy.restore();
    if (connection.status !== 'ready') await once(connection, 'ready');
    subscriber.subscribe('marker', listener);
    await until(() => subscriber.isLive('marker'));
    return (await server.call('pubsub', 'channels')).filter((channel) => channel !== 'marker');
  }

  it('does not let an unsubscription overtake its subscription', async () => {
    subscriber.subscribe('a', listener);
    await once(connection, 'connect');
    subscriber.unsubscribe('a', listener);
    await nextTurn();
    expect(await finishHandshake()).to.deep.equal([]);
  });
});
