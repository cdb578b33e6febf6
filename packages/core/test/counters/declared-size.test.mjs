import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import {
  applicationData,
  delayFirstCopy,
  fillRedis,
  promptly,
  untilAsleep,
  withReplyLost,
} from './support/helpers.mjs';

const MINUTE = 60_000;

describe('a semaphore with a declared size', () => {
  const t = useRedis();
  const sized = (permits, client = t.client()) =>
    client.getPermitExpirableSemaphore(t.name, { permits });
  const plain = (client = t.client()) => client.getPermitExpirableSemaphore(t.name);
  const held = () => `{${t.name}}:timeout`;

  it('refuses a size that is not a whole number from 1, and a call for more than the size', async () => {
    for (const permits of [0, -1, 1.5, NaN, Infinity, '3', null, undefined, 2 ** 31]) {
      const { message } = await failsWith('INVALID_ARGUMENT', () => sized(permits));
      expect(message).to.include('permits must be a whole number from 1');
    }
    for (const options of [3, { size: 3 }]) {
      await failsWith('INVALID_ARGUMENT', () =>
        t.client().getPermitExpirableSemaphore('a', options),
      );
    }
    const { message } = await failsWith('INVALID_ARGUMENT', sized(2).acquire({ permits: 3 }));
    expect(message).to.include('from 1 to 2');
  });

  it('refuses the methods of a stored size', async () => {
    const semaphore = sized(2);
    for (const method of ['trySetPermits', 'setPermits', 'addPermits', 'expire']) {
      const { message } = await failsWith('INVALID_ARGUMENT', semaphore[method](50));
      expect(message).to.include(`${method}()`).and.include('{ permits: 2 }');
    }
    await failsWith('INVALID_ARGUMENT', semaphore.clearExpire());
    expect(await t.keys()).to.eql([]);
  });

  it('does not take the index that map() passes for options', () => {
    const client = t.client();
    const semaphores = ['a', 'b'].map(client.getPermitExpirableSemaphore, client);
    expect(semaphores.map(({ name }) => name)).to.eql(['a', 'b']);
  });

  it('has one key, which lasts as long as its last permit', async () => {
    const semaphore = sized(3);
    const long = await semaphore.acquire(10 * MINUTE);
    const short = await semaphore.acquire(MINUTE);
    expect(await t.keys()).to.eql([held()]);
    expect(await t.redis.pttl(held())).to.be.within(9 * MINUTE, 10 * MINUTE);
    await semaphore.updateLeaseTime(short, 20 * MINUTE);
    expect(await t.redis.pttl(held())).to.be.within(19 * MINUTE, 20 * MINUTE);
    await semaphore.release([long, short]);
    expect(await t.redis.exists(held())).to.equal(0);
  });

  it('keeps a grant whose reply was lost, though a larger size has let another in since', async () => {
    const { client, proxy } = await t.faultyClient({ responseTimeout: 20_000 });
    const dropped = proxy.dropReplyTo(/\r\nacquireInLine /);
    const first = sized(1, client).tryAcquire(0, MINUTE);
    await dropped;
    proxy.silence();
    expect(await sized(2).tryAcquire(0, MINUTE)).to.be.a('string');
    proxy.restore();
    expect(await first).to.be.a('string');
    expect(await t.redis.zcard(held())).to.equal(2);
  });

  it('keeps the key through renewals and hand-overs', async () => {
    const semaphore = sized(1, t.client({ watchdogTimeout: 1_500 }));
    const first = await semaphore.acquire();
    const expiry = async () => Number((await t.redis.zrange(held(), 0, 0, 'WITHSCORES'))[1]);
    const before = await expiry();
    await until(async () => (await expiry()) > before + 1_600);
    const waiting = semaphore.acquire(MINUTE);
    await untilAsleep(t);
    await semaphore.release(first);
    await waiting;
    expect(await t.redis.pttl(held())).to.be.within(MINUTE / 2, MINUTE);
  });

  it('holds each caller to its own size when two are declared', async () => {
    const client = t.client();
    const [small, large] = [sized(2, client), sized(4, client)];
    const ids = await large.acquire({ permits: 3, lease: MINUTE });
    let isGranted = false;
    const waiting = small.acquire().then(() => (isGranted = true));
    await untilAsleep(t);
    // It does not wait behind the smaller size.
    ids.push(await promptly(large.acquire(MINUTE)));
    expect(await large.tryAcquire()).to.equal(null);
    expect(await small.availablePermits()).to.equal(-2);
    await large.release(ids.slice(0, 2));
    await untilAsleep(t);
    expect(isGranted).to.equal(false);
    await large.release(ids[2]);
    await promptly(waiting);
  });

  it('never has more holders than the larger size, under load', async () => {
    let inside = 0;
    let most = 0;
    const work = async () => {
      most = Math.max(most, ++inside);
      await t.redis.ping();
      await nextTurn();
      inside--;
    };
    const tasks = [sized(2), sized(5), sized(5)].flatMap((semaphore) =>
      Array.from({ length: 100 }, () => semaphore.withPermit(work)),
    );
    await promptly(Promise.all(tasks));
    expect(most).to.be.within(3, 5);
    // Each size is an outsider to the other, whose turns its line counts for a few seconds more.
    await until(async () => (await t.keys()).length === 0);
  });

  it('heals when Redis loses its data, and tells the holder', async () => {
    const semaphore = sized(1, t.client({ watchdogTimeout: 1_500 }));
    const losing = semaphore.withPermit(async ({ signal }) => {
      const waiting = sized(1).acquire();
      await untilAsleep(t);
      await t.redis.flushall();
      await promptly(Promise.all([waiting, aborted(signal)]));
    });
    await failsWith('LOCK_LOST', losing);
    expect(await semaphore.tryAcquire()).to.equal(null);
  });

  it('gives the permit of a killed holder to a waiter', async () => {
    const script = new URL('support/permit-holder.mjs', import.meta.url);
    const child = t.fork(script, {
      factory: 'getPermitExpirableSemaphore',
      options: { permits: 1 },
    });
    await once(child, 'message');
    expect(await sized(1).tryAcquire()).to.equal(null);
    child.kill('SIGKILL');
    expect(await promptly(sized(1).acquire())).to.have.length(32);
  });

  it('lets an object with no size release and extend by id, but not acquire', async () => {
    const id = await sized(2).acquire(MINUTE);
    const other = plain();
    expect(await other.tryAcquire()).to.equal(null);
    expect(await other.updateLeaseTime(id, 10 * MINUTE)).to.equal(true);
    expect(await t.redis.pttl(held())).to.be.above(9 * MINUTE);
    await other.release(id);
    expect(await t.redis.exists(t.name, held())).to.equal(0);
  });

  it('keeps a stored size in step, and is bound by it too', async () => {
    const [declared, stored] = [sized(3), plain()];
    const first = await declared.acquire(MINUTE);
    expect(await stored.trySetPermits(2)).to.equal(true);
    expect(await t.redis.pttl(held())).to.equal(-1);
    const second = await declared.acquire(MINUTE);
    expect([await declared.tryAcquire(), await stored.tryAcquire()]).to.eql([null, null]);
    await declared.release(first);
    await declared.updateLeaseTime(second, 10);
    await until(async () => (await stored.availablePermits()) === 2);
    expect(await stored.getPermits()).to.equal(2);
  });

  it('counts once when a request runs twice or late', async () => {
    const { client, proxy } = await t.faultyClient();
    const semaphore = sized(2, client);
    await semaphore.availablePermits();
    const id = await withReplyLost(proxy, 'acquireInLine', () => semaphore.acquire(MINUTE));
    expect(await semaphore.acquiredPermits()).to.equal(1);
    const delayed = delayFirstCopy(t, proxy, 'acquireInLine');
    await semaphore.release([id, await semaphore.acquire(MINUTE)]);
    await (
      await delayed
    )();
    expect(await semaphore.acquiredPermits()).to.equal(0);
  });

  it('releases when Redis is full', async () => {
    const semaphore = sized(2);
    const id = await semaphore.acquire();
    await fillRedis(t);
    await failsWith('REDIS_REFUSED', semaphore.acquire());
    await semaphore.release(id);
    expect(await t.redis.exists(held())).to.equal(0);
  });

  it("leaves an application's data alone", async () => {
    for await (const dump of applicationData(t, t.name)) {
      await failsWith('KEY_CONFLICT', sized(1).acquire());
      expect(await t.redis.dumpBuffer(t.name)).to.eql(dump);
    }
    await t.redis.del(t.name);
    await t.redis.zadd(held(), Date.now() + MINUTE, 'a job');
    await failsWith('KEY_CONFLICT', sized(2).acquire());
    expect(await t.redis.pttl(held())).to.equal(-1);
    await t.redis.pexpire(held(), MINUTE);
    expect(await t.client().inspect(t.name)).to.include({ kind: null, isLocked: false });
  });

  it('is listed once under its own name, with its waiters', async () => {
    const client = t.client();
    const id = await sized(1, client).acquire();
    const waiting = sized(1).acquire();
    await untilAsleep(t);
    expect((await client.inspect(t.name)).waiters.subscribers).to.equal(1);
    const listed = await namesOf(client.list());
    expect(listed.filter((name) => name.includes(t.name))).to.eql([t.name]);
    await sized(1, client).release(id);
    await waiting;
  });

  it('does not keep a user who may only lock from inspecting', async () => {
    await sized(1).acquire();
    const [username, password] = ['locker', 'secret'];
    const keys = [`~${t.name}*`, '~redisson_*', '~leasehold_*'];
    await t.redis.acl('SETUSER', username, 'on', `>${password}`, ...keys, '&*', '+@all');
    const client = t.client({ redis: t.bring({ username, password }) });
    expect((await client.inspect(t.name)).kind).to.equal(null);
    expect(await namesOf(client.list(`${t.name}*`))).to.eql([]);
  });
});
