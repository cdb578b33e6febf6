import { EventEmitter } from 'node:events';
import { Subscriber } from '@leasehold/pubsub';
import { expect } from 'chai';
import sinon from 'sinon';

const replyError = (message) => Object.assign(new Error(message), { name: 'ReplyError' });
const newListener = () => ({
  onMessage: sinon.spy(),
  onStatusChange: sinon.spy(),
  onSubscriptionRefused: sinon.spy(),
});

describe('Subscriber', () => {
  let clock, connections, subscriber, listener, shards, connect;

  beforeEach(() => {
    clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setImmediate'] });
    connections = [];
    shards = {};
    listener = newListener();
    connect = sinon.stub().callsFake((shard) => {
      const connection = Object.assign(new EventEmitter(), {
        shard,
        subscribe: sinon.stub().resolves(),
        unsubscribe: sinon.stub().resolves(),
        ping: sinon.stub().resolves(),
        disconnect: sinon.spy(),
      });
      connections.push(connection);
      return connection;
    });
    const shardOf = (channel) => shards[channel] ?? '';
    subscriber = new Subscriber({ connect, shardOf, responseTimeout: 1_000 });
  });
  afterEach(() => clock.restore());

  it('shares a subscription, and ends it and the heartbeat with the last listener', async () => {
    const other = newListener();
    subscriber.subscribe('a', listener);
    subscriber.subscribe('a', other);
    expect(subscriber.isLive('a')).to.equal(false);
    await clock.tickAsync(0);
    subscriber.unsubscribe('a', other);
    await clock.tickAsync(1);
    connections[0].emit('message', 'a', 0);
    expect(listener.onMessage.args).to.eql([['0']]);
    expect(other.onMessage.called).to.equal(false);

    subscriber.unsubscribe('a', listener);
    await clock.tickAsync(1);
    expect(connections[0].subscribe.args).to.eql([['a']]);
    expect(connections[0].unsubscribe.args).to.eql([['a']]);
    expect(clock.countTimers()).to.equal(0);
  });

  it('keeps a subscription for a listener that comes straight back', async () => {
    subscriber.subscribe('a', listener);
    await clock.tickAsync(0);
    subscriber.unsubscribe('a', listener);
    subscriber.subscribe('a', listener);
    await clock.tickAsync(1);
    expect(subscriber.isLive('a')).to.equal(true);
    expect(connections[0].unsubscribe.called).to.equal(false);
  });

  it('moves only the channels of a broken connection, to where they are now', async () => {
    const other = newListener();
    shards = { a: 'one', b: 'two' };
    subscriber.subscribe('a', listener);
    subscriber.subscribe('b', other);
    await clock.tickAsync(0);
    shards.a = 'two';
    connections[0].emit('end');
    expect([subscriber.isLive('a'), subscriber.isLive('b')]).to.eql([false, true]);
    await clock.tickAsync(500);
    expect(connections.map(({ shard }) => shard)).to.eql(['one', 'two']);
    expect(connections[1].subscribe.args).to.eql([['b'], ['a']]);
    expect([listener.onStatusChange.callCount, other.onStatusChange.callCount]).to.eql([3, 1]);
  });

  it('backs off while there is nowhere to connect to', async () => {
    const open = connect.defaultBehavior.fakeFn;
    connect.callsFake(() => expect.fail('No server is known'));
    subscriber.subscribe('a', listener);
    await clock.tickAsync(5_000);
    expect(connect.callCount).to.be.within(5, 20);
    connect.callsFake(open);
    await clock.tickAsync(500);
    expect(subscriber.isLive('a')).to.equal(true);
  });

  it('takes a refused ping for a sign of life, and an unanswered one for death', async () => {
    subscriber.subscribe('a', listener);
    connections[0].ping.rejects(replyError('NOPERM'));
    await clock.tickAsync(5_000);
    expect(connections).to.have.length(1);
    connections[0].ping.returns(new Promise(() => undefined));
    await clock.tickAsync(3_000);
    expect(connections[0].disconnect.called).to.equal(true);
    expect(connections[1].subscribe.args).to.eql([['a']]);
  });

  it('leaves no timer when it is closed while reconnecting', async () => {
    subscriber.subscribe('a', listener);
    await clock.tickAsync(0);
    connections[0].emit('end');
    subscriber.close();
    expect(clock.countTimers()).to.equal(0);
    expect(() => subscriber.subscribe('a', listener)).to.throw('closed');
  });
});
