import { once } from 'node:events';
import { createClient } from '@leasehold/core';
import { FaultyProxy, until } from '@leasehold/testkit';
import { expect } from 'chai';
import RedisMock from 'ioredis-mock';
import { blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { KINDS, messageFrom, take, untilOnRecord } from './support.mjs';

const child = (name) => new URL(`children/${name}.mjs`, import.meta.url);
const watchdogTimeout = 900;
const maxStall = 20_000;

/** Resolves with the next worker thread that this process starts. */
const nextWorker = async () => (await once(process, 'worker'))[0];

for (const topology of ['single', 'sentinel', 'cluster', 'sharded', 'twemproxy']) {
  describe(`maxStall on ${topology}`, () => {
    const fixture = useRedis(topology);

    it('keeps every kind of hold through a blocked loop, and no hold without it', async () => {
      const client = fixture.client({ watchdogTimeout, keyPrefix: 'app:' });
      const named = (suffix) => client.getLock(fixture.name + suffix);
      const locks = [
        ...Object.entries(KINDS).map(([kind, lockOf]) => lockOf(client, fixture.name + kind)),
        client.getMultiLock(named('m1'), named('m2')),
        client.getRedLock(named('r1'), named('r2'), named('r3')),
      ];
      const semaphore = client.getPermitExpirableSemaphore(`${fixture.name}permits`);
      await semaphore.trySetPermits(1);
      const holds = await Promise.all(locks.map((lock) => take(client, lock, { maxStall })));
      const bare = await take(client, named('bare'));
      const stall = (permit) => {
        blockFor(2 * watchdogTimeout);
        expect([...holds, permit].map((hold) => hold.isValid)).not.to.include(false);
        expect(bare.isValid).to.equal(false);
      };
      await semaphore.withPermit(stall, { maxStall });
      // Each would reject if Redis no longer had it.
      await Promise.all(holds.map((hold) => hold.release()));
    });

    // Elsewhere the client has connections of its own for requests, or hears of no deletion.
    if (topology !== 'single' && topology !== 'sentinel') return;
    it('keeps no process alive, and nor does the watch for a loss', async () => {
      const [code] = await once(fixture.fork(child('leaver')), 'exit');
      expect(code).to.equal(0);
    });
  });
}

describe('maxStall under Sentinel', () => {
  const fixture = useRedis('sentinel');

  it('covers a hold on the new primary after a failover', async () => {
    const client = fixture.client({ watchdogTimeout: 3_000 });
    const lock = client.getLock(fixture.name);
    await lock.withLock(() => undefined, { maxStall });
    await fixture.deployment.failOverGracefully();
    await until(() => lock.withLock(() => true).catch(() => false));
    await lock.withLock(() => blockFor(4_000), { maxStall });
  });
});

describe('maxStall on a cluster that was found through one node', () => {
  const fixture = useRedis('cluster');

  it('starts when that node is gone', async () => {
    const own = await fixture.deployment.primaryOf(fixture.name);
    const seed = fixture.deployment.servers.find((server) => server !== own);
    const proxy = await FaultyProxy.start(seed);
    const lock = fixture.client({ watchdogTimeout, redis: proxy.url }).getLock(fixture.name);
    await lock.withLock(() => undefined);
    await proxy.stop();
    await lock.withLock(() => blockFor(2 * watchdogTimeout), { maxStall });
  });
});

describe('maxStall', () => {
  const fixture = useRedis();

  async function staller(options, spinFor) {
    const process = fixture.fork(child('staller'), { options, spinFor });
    await messageFrom(process);
    return { process, report: messageFrom(process) };
  }

  const grantTime = () => fixture.client().getLock(fixture.name).withLock(Date.now);

  it('keeps the lock of a task that spins for three seconds, and says who has it', async () => {
    const { process, report } = await staller({ maxStall, note: 'export 7' }, 3_000);
    const granted = grantTime();
    const owner = await untilOnRecord(fixture.client(), fixture.name);
    expect(owner).to.include({ note: 'export 7' });
    expect(owner.process.pid).to.equal(process.pid);
    const { seen, lastValidAt, release } = await report;
    expect({ seen, release }).to.deep.equal({ seen: [true], release: 'released' });
    expect(await granted).to.be.at.least(lastValidAt);
  });

  const troubles = {
    'is wedged past the limit': [{ maxStall: 1_000 }],
    'is wedged past maxHold': [{ maxStall, maxHold: 1_000 }],
    'is stopped': [{ maxStall }, 'SIGSTOP'],
  };
  for (const [trouble, [options, signal]] of Object.entries(troubles)) {
    it(`frees the lock of a process that ${trouble}, which hears first`, async () => {
      const { process, report } = await staller(options, 3_500);
      if (signal) process.kill(signal);
      const grantedAt = await grantTime();
      process.kill('SIGCONT');
      const { seen, lastValidAt = 0, release } = await report;
      expect(seen.at(-1)).to.equal(false);
      expect(seen.slice(seen.indexOf(false))).not.to.include(true);
      expect(release).to.equal('LOCK_LOST');
      expect(lastValidAt).to.be.at.most(grantedAt);
    });
  }

  it('frees the lock of a process that is killed', async () => {
    const { process } = await staller({ maxStall }, 60_000);
    process.kill('SIGKILL');
    expect(await fixture.client().getLock(fixture.name).tryLock(10_000)).to.equal(true);
  });

  it('shows a forced unlock inside the busy code', async () => {
    const { report } = await staller({ maxStall }, 2_000);
    await fixture.redis.del(fixture.name);
    expect(await report).to.include({ release: 'LOCK_LOST' });
    expect((await report).seen.at(-1)).to.equal(false);
  });

  it('covers only the level that asked for it', async () => {
    const lock = fixture.client({ watchdogTimeout }).getLock(fixture.name);
    const outer = await lock.lock();
    await lock.withLock(() => blockFor(1.5 * watchdogTimeout), { maxStall });
    expect(outer.isValid).to.equal(true);
    blockFor(1.5 * watchdogTimeout);
    expect(outer.isValid).to.equal(false);
  });

  it("logs in as the user's client does", async () => {
    const [username, password] = [fixture.name, 'secret'];
    await fixture.redis.acl('SETUSER', username, 'on', `>${password}`, '~*', '&*', '+@all');
    const client = fixture.client({
      watchdogTimeout,
      redis: fixture.bring({ username, password }),
    });
    await client.getLock(fixture.name).withLock(() => blockFor(2 * watchdogTimeout), { maxStall });
    const named = new RegExp(`name=leasehold:${client.id}.* user=${username} `);
    expect(await fixture.redis.client('LIST')).to.match(named);
  });

  it('logs in with credentials, and again on a new connection while the loop is blocked', async () => {
    const [username, password] = [fixture.name, 'secret'];
    await fixture.redis.acl('SETUSER', username, 'on', `>${password}`, '~*', '&*', '+@all');
    const client = fixture.client({ watchdogTimeout, credentials: () => ({ username, password }) });
    const work = () => {
      void fixture.redis.client('KILL', 'USER', username);
      blockFor(2 * watchdogTimeout);
    };
    await client.getLock(fixture.name).withLock(work, { maxStall });
  });

  it("uses the db of the user's client", async () => {
    const client = fixture.client({ watchdogTimeout, redis: fixture.bring({ db: 3 }) });
    await client.getLock(fixture.name).withLock(() => blockFor(2 * watchdogTimeout), { maxStall });
  });

  it('says so if the worker dies, renews without it, and starts another', async () => {
    const client = fixture.client({ watchdogTimeout });
    const worker = nextWorker();
    const hold = await take(client, client.getLock(fixture.name), { maxStall });
    const error = new Promise((resolve) => client.once('error', resolve));
    const next = nextWorker();
    await (await worker).terminate();
    expect((await error).message).to.match(/worker thread for maxStall ended.*still renewed/);
    await once(await next, 'message');
    blockFor(2 * watchdogTimeout);
    await hold.release();
  });

  it("follows a change of the password on the user's client", async () => {
    const username = fixture.name;
    await fixture.redis.acl('SETUSER', username, 'on', '>old', '~*', '&*', '+@all');
    const redis = fixture.connect({ username, password: 'old' });
    const client = fixture.client({ watchdogTimeout, redis });
    const lock = client.getLock(fixture.name);
    await lock.withLock(() => undefined, { maxStall });
    const error = new Promise((resolve) => client.once('error', resolve));
    redis.options.password = 'new';
    await fixture.redis.acl('SETUSER', username, 'resetpass', '>new');
    await fixture.redis.client('KILL', 'USER', username);
    expect((await error).message).to.include('WRONGPASS');
    await lock.withLock(() => blockFor(2 * watchdogTimeout), { maxStall });
  });

  it('fails the call, and takes nothing, if an option cannot be cloned', async () => {
    const client = fixture.client({ redis: fixture.connect({ natMap: () => null }) });
    const error = await failsWith(
      'INVALID_ARGUMENT',
      client.getLock(fixture.name).lock({ maxStall }),
    );
    expect(error.message).to.match(/maxStall needs a worker.*natMap cannot be cloned/);
    expect(await fixture.keys()).to.deep.equal([]);
  });

  it('fails the call if the worker cannot connect within its wait', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 500 });
    const lock = client.getLock(fixture.name);
    proxy.goDown();
    const patient = lock.withLock(() => 'granted', { maxStall });
    const error = await failsWith('REDIS_UNAVAILABLE', lock.tryLock({ maxStall }));
    expect(error.message).to.match(/maxStall needs a worker.*is unavailable/);
    proxy.restore();
    expect(await patient).to.equal('granted');
  });

  it('keeps the deadline of a call that finds its worker gone and the next one slow', async () => {
    const client = fixture.client({ responseTimeout: 1_000 });
    const lock = client.getLock(fixture.name);
    const first = nextWorker();
    await lock.withLock(() => undefined, { maxStall });
    const error = new Promise((resolve) => client.once('error', resolve));
    await (await first).terminate();
    await error;

    const stop = new AbortController();
    const next = nextWorker();
    const late = [0, 50].map((wait) =>
      failsWith('REDIS_UNAVAILABLE', lock.tryLock({ wait, maxStall })),
    );
    const stopped = lock.tryLock({ maxStall, signal: stop.signal }).catch((reason) => reason);
    const worker = await next;
    const unheard = [];
    worker.emit = (...event) => unheard.push(event);
    stop.abort('stopped');
    expect(await stopped).to.equal('stopped');
    for (const { message } of await Promise.all(late)) {
      expect(message).to.include('within 1000 ms, in which a new worker thread for maxStall');
    }
    expect(await fixture.keys()).to.deep.equal([]);

    const patient = lock.withLock(() => 'granted', { maxStall });
    delete worker.emit;
    for (const event of unheard) worker.emit(...event);
    expect(await patient).to.equal('granted');
  });

  it('starts another worker for a single attempt, and for a re-entry', async () => {
    const client = fixture.client({ watchdogTimeout });
    const lock = client.getLock(fixture.name);
    const work = () => blockFor(2 * watchdogTimeout);
    async function thenLoseWorker(call) {
      const worker = nextWorker();
      await call();
      const error = new Promise((resolve) => client.once('error', resolve));
      await (await worker).terminate();
      await error;
    }
    await thenLoseWorker(() => lock.withLock(() => undefined, { maxStall }));
    await thenLoseWorker(() => lock.withLock(work, { wait: 0, maxStall }));
    await lock.withLock(() => lock.withLock(work, { wait: 0, maxStall }));
  });

  it('ends a call that is waiting for the worker on an abort, or on close', async () => {
    const client = fixture.client();
    const stop = new AbortController();
    const worker = nextWorker();
    const calls = [stop.signal, undefined].map((signal) =>
      client
        .getLock(fixture.name)
        .lock({ maxStall, signal })
        .catch((error) => error.code ?? error),
    );
    await worker;
    stop.abort('stopped');
    expect(await calls[0]).to.equal('stopped');
    await client.close();
    expect(await calls[1]).to.equal('CLIENT_CLOSED');
    expect((await worker).threadId).to.equal(-1);
  });

  it('is accepted on the mock', async () => {
    const client = createClient({ redis: new RedisMock() });
    fixture.defer(() => client.close());
    expect(await client.getLock(fixture.name).withLock(() => 1, { maxStall })).to.equal(1);
  });
});
