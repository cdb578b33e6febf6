import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../../packages/core/test/support/fixture.mjs';
import { findLeftovers, watchForUnexpiringKeys } from '../dist/leftovers.js';

describe('the search for leftovers', () => {
  const fixture = useRedis();
  const find = (primitive = 'fenced') =>
    findLeftovers(fixture.deployment, { primitive, workers: 1 }, 0);
  afterEach(() => fixture.redis.flushall());

  it('finds a lock that is still held, and accepts the token that outlasts it', async () => {
    const hold = await fixture.client().getFencedLock('fenced').lock();
    expect(await find()).to.deep.equal(['fenced is still taken']);
    await hold.release();
    expect(await find()).to.deep.equal([]);
  });

  it('finds a permit that is missing, or one too many', async () => {
    const semaphore = fixture.client().getPermitExpirableSemaphore('permit');
    await semaphore.trySetPermits(2);
    const id = await semaphore.acquire();
    expect(await find('permit')).to.deep.equal(['1 of 2 permits are free']);
    await semaphore.release(id);
    expect(await find('permit')).to.deep.equal([]);
    await semaphore.addPermits(1);
    expect(await find('permit')).to.deep.equal(['3 of 2 permits are free']);
  });

  it('finds a key without an expiry', async () => {
    await fixture.redis.hset('stuck', 'owner:1', 1);
    expect(await find()).to.deep.equal(['stuck has no expiry']);
  });

  it('finds a subscription', async () => {
    const subscriber = fixture.connect();
    await subscriber.subscribe('wake-ups');
    expect(await find()).to.deep.equal(['wake-ups is still subscribed to']);
    await subscriber.unsubscribe('wake-ups');
  });

  it('allows each client one listener for changed keys, and no more', async () => {
    const channel = '__redis__:invalidate';
    const listeners = [fixture.connect(), fixture.connect()];
    await listeners[0].subscribe(channel);
    expect(await find()).to.deep.equal([]);
    await listeners[1].subscribe(channel);
    expect(await find()).to.deep.equal([`${channel} is still subscribed to`]);
    await Promise.all(listeners.map((listener) => listener.unsubscribe(channel)));
  });

  it("finds a ticket's slip without an expiry while the run goes on", async () => {
    const lock = fixture.client().getLock('ticket');
    await lock.withLock((hold) => hold.handOff(60_000));
    const [slip] = await fixture.redis.keys('*ticket*:-1*');
    await fixture.redis.persist(slip);
    const [found, end] = [[], new AbortController()];
    fixture.defer(() => end.abort());
    void watchForUnexpiringKeys(fixture.deployment, found, end.signal);
    await until(() => found.length > 0);
    expect(found).to.deep.equal([`${slip} has no expiry`]);
  });

  it('finds a timer that would not keep its process alive, and says where it was set', () => {
    const script = fileURLToPath(new URL('support/leaky-timer.mjs', import.meta.url));
    const timers = JSON.parse(execFileSync(process.execPath, [script]));
    expect(timers).to.have.length(1);
    expect(timers[0]).to.match(/^at leak .*leaky-timer/);
  });
});
