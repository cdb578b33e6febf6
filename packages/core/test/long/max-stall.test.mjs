import { execSync } from 'node:child_process';
import { once } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { createClient } from '@leasehold/core';
import { FaultyProxy, startWithTls, until } from '@leasehold/testkit';
import { expect } from 'chai';
import RedisMock from 'ioredis-mock';
import { CLIENTS } from '../support/clients.mjs';
import { blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { KINDS, messageFrom, take, untilOnRecord } from './support.mjs';

const child = (name) => new URL(`children/${name}.mjs`, import.meta.url);
// At its first stall the worker must load its client within this, on a machine that runs other tests.
const watchdogTimeout = 3_000;
const STALL = 1.2 * watchdogTimeout;
const maxStall = 20_000;

/** Resolves with the next worker thread that this process starts. */
const nextWorker = async () => (await once(process, 'worker'))[0];

for (const topology of ['single', 'sentinel', 'cluster', 'sharded', 'twemproxy']) {
  describe(`a blocked event loop on ${topology}`, () => {
    const fixture = useRedis(topology);

    it('keeps every kind of hold through execSync, unless maxStall is 0', async () => {
      const client = fixture.client({ watchdogTimeout, keyPrefix: 'app:' });
      const off = fixture.client({ watchdogTimeout, maxStall: 0 });
      const named = (suffix, of = client) => of.getLock(fixture.name + suffix);
      const locks = [
        ...Object.entries(KINDS).map(([kind, lockOf]) => lockOf(client, fixture.name + kind)),
        client.getMultiLock(named('m1'), named('m2')),
        client.getRedLock(named('r1'), named('r2'), named('r3')),
        named('ключ🔑'.repeat(500)),
      ];
      const semaphore = client.getPermitExpirableSemaphore(`${fixture.name}permits`);
      await semaphore.trySetPermits(1);
      const holds = await Promise.all(locks.map((lock) => take(client, lock)));
      holds.push(await take(off, named('asked', off), { maxStall }));
      const dropped = [
        await take(client, named('call'), { maxStall: 0 }),
        await take(off, named('client', off)),
        await take(client, named('fixed'), { lease: watchdogTimeout }),
      ];
      const stall = (...others) => {
        execSync(`sleep ${STALL / 1000}`);
        expect([...holds, ...others].map((hold) => hold.isValid)).not.to.include(false);
        expect(dropped.map((hold) => hold.isValid)).not.to.include(true);
        return 'done';
      };
      const election = client.getLeaderElection(`${fixture.name}leader`);
      const flight = client.getSingleFlight(`${fixture.name}flight`);
      // Each of these would reject if Redis no longer had it.
      const result = await election.run((term) =>
        flight.run((run) => semaphore.withPermit((permit) => stall(term, run, permit))),
      );
      expect(result).to.equal('done');
      await Promise.all(holds.map((hold) => hold.release()));
    });

    it("keeps a hold through node-redis, from the first line of a client's first call", async () => {
      const redis = fixture.bring({}, undefined, CLIENTS['node-redis6']);
      const lock = fixture.client({ watchdogTimeout, redis }).getLock(fixture.name);
      await lock.withLock(() => blockFor(STALL));
    });

    // Elsewhere the client has connections of its own for requests, or hears of no deletion.
    if (topology !== 'single' && topology !== 'sentinel') return;
    it('keeps no process alive, and nor does the watch for a loss', async () => {
      const [code] = await once(fixture.fork(child('leaver')), 'exit');
      expect(code).to.equal(0);
    });
  });
}

describe('a blocked event loop under Sentinel', () => {
  const fixture = useRedis('sentinel');

  it('covers a hold on the new primary after a failover', async () => {
    const client = fixture.client({ watchdogTimeout });
    const lock = client.getLock(fixture.name);
    await lock.withLock(() => undefined);
    await fixture.deployment.failOverGracefully();
    await until(() => lock.withLock(() => true).catch(() => false));
    await lock.withLock(() => blockFor(4_000));
  });
});

describe('a blocked event loop on a cluster', () => {
  const fixture = useRedis('cluster');

  it('keeps a hold where a function maps the addresses of the nodes', async () => {
    const natMap = (node) => ({ host: '127.0.0.1', port: Number(node.split(':')[1]) });
    const address = { ...fixture.deployment.address, natMap };
    const clients = ['ioredis5', 'node-redis6'].map((name) =>
      fixture.client({ watchdogTimeout, redis: fixture.bring({}, address, CLIENTS[name]) }),
    );
    const holds = await Promise.all(
      clients.map((each) => take(each, each.getLock(each.id), { maxStall })),
    );
    blockFor(STALL);
    await Promise.all(holds.map((hold) => hold.release()));
  });

  it('keeps a hold when the one node that it was found through is gone', async () => {
    const own = await fixture.deployment.primaryOf(fixture.name);
    const seed = fixture.deployment.servers.find((server) => server !== own);
    const proxy = await FaultyProxy.start(seed);
    const lock = fixture.client({ watchdogTimeout, redis: proxy.url }).getLock(fixture.name);
    await lock.withLock(() => undefined);
    await proxy.stop();
    await lock.withLock(() => blockFor(STALL));
  });
});

describe('a blocked event loop', () => {
  const fixture = useRedis();

  async function staller(options, spinFor) {
    const process = fixture.fork(child('staller'), { options, spinFor });
    await messageFrom(process);
    return { process, report: messageFrom(process) };
  }

  const grantTime = () => fixture.client().getLock(fixture.name).withLock(Date.now);

  it('keeps the lock of a task that spins for three seconds, and says who has it', async () => {
    const { process, report } = await staller({ note: 'export 7' }, 3_000);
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
    'is wedged past maxHold': [{ maxHold: 1_000 }],
    'is stopped': [{}, 'SIGSTOP'],
  };
  for (const [trouble, [options, signal]] of Object.entries(troubles)) {
    it(`frees the lock of a process that ${trouble}, which hears first`, async () => {
      const { process, report } = await staller(options, 4_000);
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
    const { process } = await staller({}, 60_000);
    process.kill('SIGKILL');
    expect(await fixture.client().getLock(fixture.name).tryLock(10_000)).to.equal(true);
  });

  it('shows a forced unlock inside the busy code', async () => {
    const { report } = await staller({}, 2_000);
    await fixture.redis.del(fixture.name);
    expect(await report).to.include({ release: 'LOCK_LOST' });
    expect((await report).seen.at(-1)).to.equal(false);
  });

  it('follows the levels of a hold', async () => {
    const client = fixture.client({ watchdogTimeout });
    const lock = client.getLock(fixture.name);
    const outer = await lock.lock({ maxStall: 0 });
    const fixed = client.getLock(`${fixture.name}fixed`);
    const short = await fixed.lock({ lease: watchdogTimeout });
    await fixed.withLock(() => lock.withLock(() => blockFor(STALL), { maxStall }));
    expect([outer.isValid, short.isValid]).to.eql([true, true]);
    blockFor(STALL);
    expect([outer.isValid, short.isValid]).to.eql([false, false]);
  });

  it("ends at the client's maxStall, unless the call has its own", async () => {
    const client = fixture.client({ watchdogTimeout, maxStall: 100 });
    const bounded = await take(client, client.getLock(fixture.name));
    const own = await take(client, client.getLock(`${fixture.name}own`), { maxStall: Infinity });
    blockFor(STALL);
    expect([bounded.isValid, own.isValid]).to.eql([false, true]);
  });

  it('keeps a thousand holds, and none that was released', async () => {
    const client = fixture.client({ watchdogTimeout });
    const names = Array.from({ length: 2_000 }, (_, at) => `${fixture.name}${at}`);
    const holds = await Promise.all(names.map((name) => take(client, client.getLock(name))));
    await Promise.all(holds.splice(500, 1_000).map((hold) => hold.release()));
    blockFor(3_300);
    expect(holds.filter((hold) => hold.isValid)).to.have.length(1_000);
    expect(await fixture.redis.exists(names)).to.equal(1_000);
  });

  it('stops renewing a permit that was given up or given a fixed lease', async () => {
    const client = fixture.client({ watchdogTimeout });
    const semaphore = client.getPermitExpirableSemaphore(fixture.name, { permits: 4 });
    const [kept, retimed] = await semaphore.acquire({ permits: 2 });
    const alone = await semaphore.acquire();
    for (const id of [retimed, alone]) await semaphore.updateLeaseTime(id, watchdogTimeout);
    blockFor(STALL);
    expect(await semaphore.availablePermits()).to.equal(3);
    await semaphore.release(kept);
  });

  it('erases the record that the worker wrote of a blocked holder', async () => {
    const client = fixture.client({ watchdogTimeout });
    await client.getLock(fixture.name).withLock(() => blockFor(STALL));
    const records = () => fixture.redis.hkeys(`leasehold_holds:{${client.id}}`);
    await until(async () => (await records()).every((field) => field === 'process'));
  });

  it('shares one worker among clients, which connects only at a stall', async () => {
    const workers = [];
    const onWorker = (worker) => workers.push(worker);
    process.on('worker', onWorker);
    fixture.defer(() => process.off('worker', onWorker));
    const [first, second] = [0, 1].map(() => fixture.client({ redis: fixture.connect() }));
    const connections = async () =>
      (await fixture.redis.client('LIST')).split(second.id).length - 1;
    const hold = await take(second, second.getLock(fixture.name));
    await first.close();
    await sleep(100);
    expect(await connections()).to.equal(0);
    blockFor(1_200);
    await until(async () => (await connections()) === 1);
    await hold.release();
    await second.close();
    expect(workers.map(({ threadId }) => threadId)).to.eql([-1]);
  });

  it("logs in as the user's client does", async () => {
    const [username, password] = [fixture.name, 'secret'];
    await fixture.redis.acl('SETUSER', username, 'on', `>${password}`, '~*', '&*', '+@all');
    const client = fixture.client({
      watchdogTimeout,
      redis: fixture.bring({ username, password }),
    });
    await client.getLock(fixture.name).withLock(() => blockFor(STALL));
    const named = new RegExp(`name=leasehold:${client.id}.* user=${username} `);
    expect(await fixture.redis.client('LIST')).to.match(named);
  });

  it('logs in with the latest that a function or a provider gave', async () => {
    const login = { username: fixture.name, password: 'secret' };
    await fixture.redis.acl('SETUSER', login.username, 'on', '>secret', '~*', '&*', '+@all');
    const provided = (credentialsProvider) => ({
      redis: fixture.bring({ credentialsProvider }, undefined, CLIENTS['node-redis6']),
    });
    const ways = [
      { credentials: () => login },
      provided({ type: 'async-credentials-provider', credentials: async () => login }),
      provided({
        type: 'streaming-credentials-provider',
        subscribe: async () => [login, { dispose: () => undefined }],
        onReAuthenticationError: () => undefined,
      }),
    ];
    const clients = ways.map((way) => fixture.client({ watchdogTimeout, ...way }));
    const holds = await Promise.all(clients.map((each) => take(each, each.getLock(each.id))));
    await fixture.redis.acl('SETUSER', 'default', '-@scripting');
    fixture.defer(() => fixture.redis.acl('SETUSER', 'default', '+@all'));
    blockFor(STALL);
    await Promise.all(holds.map((hold) => hold.release()));
  });

  it("uses the db of the user's client", async () => {
    const client = fixture.client({ watchdogTimeout, redis: fixture.bring({ db: 3 }) });
    await client.getLock(fixture.name).withLock(() => blockFor(STALL));
  });

  it('says so if the worker dies, and gives its holds to another', async () => {
    const worker = nextWorker();
    const client = fixture.client({ watchdogTimeout });
    await once(await worker, 'message');
    const hold = await take(client, client.getLock(fixture.name));
    const error = new Promise((resolve) => client.once('error', resolve));
    await (await worker).terminate();
    expect((await error).message).to.match(/worker thread ended.*Another is taking over/);
    blockFor(STALL);
    await hold.release();
  });

  it("follows a change of the password on the user's client", async () => {
    const username = fixture.name;
    await fixture.redis.acl('SETUSER', username, 'on', '>old', '~*', '&*', '+@all');
    const redis = fixture.connect({ username, password: 'old' });
    const client = fixture.client({ watchdogTimeout, redis });
    const hold = await take(client, client.getLock(fixture.name));
    redis.options.password = 'new';
    await fixture.redis.acl('SETUSER', username, 'resetpass', '>new');
    // The next beat of the pulse is due before this timer.
    await sleep(60);
    blockFor(STALL);
    await hold.release();
  });

  // Before Node 22.19, all threads trust the same authorities.
  if (tls.setDefaultCACertificates) {
    it('trusts the authorities that the main thread does', async () => {
      const { ports, certificate, stop } = await startWithTls('IP:127.0.0.1');
      fixture.defer(stop);
      const truster = fixture.fork(child('truster'), { port: ports[0], certificate });
      expect(await messageFrom(truster)).to.equal(true);
    });
  }

  it('says why the worker could not renew', async () => {
    const username = fixture.name;
    await fixture.redis.acl('SETUSER', username, 'on', '>old', '~*', '&*', '+@all');
    const redis = fixture.connect({ username, password: 'old' });
    const client = fixture.client({ watchdogTimeout, redis });
    const hold = await take(client, client.getLock(fixture.name));
    const error = new Promise((resolve) => client.once('error', resolve));
    await fixture.redis.acl('SETUSER', username, 'resetpass', '>new');
    blockFor(STALL);
    expect(hold.isValid).to.equal(false);
    expect((await error).message).to.match(/worker thread failed to renew.*WRONGPASS/);
  });

  const permission = process.allowedNodeEnvironmentFlags.has('--permission')
    ? '--permission'
    : '--experimental-permission';
  const network = process.allowedNodeEnvironmentFlags.has('--allow-net') ? ['--allow-net'] : [];
  const obstacles = {
    forbidden: [/cannot start/, [permission, '--allow-fs-read=*', '--no-warnings', ...network]],
    dying: [/ended as it started.*broken/],
    unclonable: [/Connector cannot be cloned/],
    unshared: [/no SharedArrayBuffer/],
  };
  for (const [obstacle, [why, execArgv = ['--no-warnings']]] of Object.entries(obstacles)) {
    it(`warns once, renews on the main thread and refuses maxStall: ${obstacle}`, async () => {
      const report = await messageFrom(
        fixture.fork(child('unguarded'), { obstacle }, { execArgv }),
      );
      expect(report.wasRenewed).to.equal(true);
      expect(report.warnings).to.have.length(1);
      expect(report.refusals).to.have.length(5);
      for (const text of [...report.warnings, ...report.refusals]) expect(text).to.match(why);
      expect(await fixture.keys()).to.eql([]);
    });
  }

  it('gives back a grant whose maxStall has become impossible during the wait', async () => {
    const rival = fixture.client({ maxStall: 0 });
    const hold = await take(rival, rival.getLock(fixture.name));
    const worker = nextWorker();
    const lock = fixture.client().getLock(fixture.name);
    const call = lock.withLock(() => expect.fail('it ran'), {
      maxStall,
      minHold: 60_000,
      wait: 60_000,
    });
    const refused = failsWith('REDIS_UNAVAILABLE', call);
    // Every worker from here on ends before it has said that it runs.
    const end = (each) => void each.removeAllListeners('message').terminate();
    process.on('worker', end);
    fixture.defer(() => process.off('worker', end));
    const ended = once(await worker, 'exit');
    end(await worker);
    await ended;
    await hold.release();
    expect((await refused).message).to.include('maxStall needs');
    expect(await fixture.redis.exists(fixture.name)).to.equal(0);
  });

  it('is accepted on the mock', async () => {
    const client = createClient({ redis: new RedisMock() });
    fixture.defer(() => client.close());
    expect(await client.getLock(fixture.name).withLock(() => 1, { maxStall })).to.equal(1);
  });
});

describe('an event loop that blocks during a hand-over', () => {
  const fixture = useRedis();
  const steps = {
    'before the swap is written': () => undefined,
    'with the swap unanswered': () => nextTurn(),
    'once the swap is answered': (releases) => Promise.all(releases),
  };

  /** An early start needs an answer under 50 ms old, so on a busy machine it may take a few tries. */
  async function startSuccessors(clients, beforeRelease) {
    const calls = clients.map((client) =>
      [0, 1, 2].map(() => take(client, client.getLock(client.id))),
    );
    let holders = await Promise.all(calls.map(([first]) => first));
    await beforeRelease();
    let started = 0;
    const releases = [];
    const onAcquired = () => started++;
    for (const client of clients) client.on('acquired', onAcquired);
    // The second turn starts with the first swap unanswered, so Redis may have any of three owners.
    for (const turn of [1, 2]) {
      releases.push(...holders.map((hold) => hold.release()));
      const isEarly = started === turn * clients.length;
      holders = await Promise.all(calls.map((each) => each[turn]));
      if (!isEarly) started = NaN;
    }
    for (const client of clients) client.off('acquired', onAcquired);
    if (started > 0) return { holders, releases };
    await Promise.all([...releases, ...holders.map((hold) => hold.release())]);
  }

  for (const [step, reach] of Object.entries(steps)) {
    for (const flushes of [false, true]) {
      it(`keeps the successor's hold ${step}${flushes ? ', after SCRIPT FLUSH' : ''}`, async () => {
        const clients = ['ioredis5', 'node-redis6'].map((name) =>
          fixture.client({ watchdogTimeout, redis: fixture.bring({}, undefined, CLIENTS[name]) }),
        );
        const flush = () => flushes && fixture.redis.script('FLUSH');
        const { holders, releases } = await until(() => startSuccessors(clients, flush));
        await reach(releases);
        blockFor(STALL);
        expect(holders.map((hold) => hold.isValid)).to.eql([true, true]);
        await Promise.all(releases);
        for (const [at, { id }] of clients.entries()) {
          await until(async () => (await fixture.redis.hkeys(id)).join() === holders[at].owner);
          await holders[at].release();
        }
      });
    }
  }
});
