import { SilenceWatch } from '@leasehold/pubsub';
import { expect } from 'chai';
import sinon from 'sinon';

describe('SilenceWatch', () => {
  let clock, watch, isWaiting, received, onSilent;

  beforeEach(() => {
    clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setImmediate'] });
    [isWaiting, received, onSilent] = [true, 0, sinon.spy()];
    const connection = { isWaiting: () => isWaiting, received: () => received, onSilent };
    watch = new SilenceWatch(globalThis, 1_000, connection);
    watch.start();
  });
  afterEach(() => clock.restore());

  it('reports silence once, however many more requests are written', () => {
    clock.tick(990);
    watch.start();
    expect(onSilent.called).to.equal(false);
    clock.tick(20);
    expect(onSilent.args).to.eql([['no answer within 1000 ms']]);
    expect(clock.countTimers()).to.equal(0);
  });

  it('counts from the last thing received', () => {
    clock.tick(900);
    received++;
    clock.tick(1_000);
    expect(onSilent.called).to.equal(false);
    clock.tick(250);
    expect(onSilent.called).to.equal(true);
  });

  it('does not take a blocked event loop for silence', () => {
    clock.jump(60_000);
    clock.tick(500);
    expect(onSilent.called).to.equal(false);
  });

  it('stops once no reply is outstanding', () => {
    isWaiting = false;
    clock.tick(2_000);
    expect([onSilent.called, clock.countTimers()]).to.eql([false, 0]);
  });

  it('leaves no timer when it is stopped', () => {
    watch.stop();
    expect(clock.countTimers()).to.equal(0);
  });
});
