import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { FaultyProxy, freePort, RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { watched } from '../contention/support.mjs';
import { CLIENTS, namedClient } from '../support/clients.mjs';
import { aborted, failsWith, namesOf, useRedis } from '../support/fixture.mjs';
import { untilWaiting } from '../support/replica.mjs';
import { PRIMITIVES, useReplicated } from './support.mjs';

const FAMILIES = namedClient ? [namedClient] : [CLIENTS.ioredis5, CLIENTS['node-redis6']];
const patient = { responseTimeout: 25_000 };

/** A client looks for replicas a second after it last did. A timer can end just short of that. */
function untilLookIsDue() {
  const dueAt = performance.now() + 1_000;
  return until(() => performance.now() >= dueAt);
}

describe("replicas: 'auto'", () => {
  const fixture = useRedis();
  let primary, replica, feed;

  before(async () => {
    primary = await fixture.deployment.primaryOf();
    await primary.call('config', 'set', 'repl-diskless-sync-delay', 0);
    [replica, feed] = await Promise.all([RedisServer.start(), FaultyProxy.start(primary)]);
  });
  after(() => Promise.all([replica.stop(), feed.stop()]));

  async function addReplica() {
    feed.restore();
    await replica.call('replicaof', feed.host, feed.port);
    await until(async () => {
      await primary.call('incr', 'barrier');
      return (await primary.call('wait', 1, 200)) === 1;
    }, 30_000);
  }

  async function removeReplica() {
    await replica.call('replicaof', 'no', 'one');
    feed.cut();
    await until(async () =>
      (await primary.call('info', 'replication')).includes('connected_slaves:0'),
    );
  }

  /** The replica stays online, and gets nothing more until `feed.restore()`. */
  const lag = () => feed.silence();
  const take = (client, name = fixture.name, options = undefined) =>
    client.thread(() => client.getLock(name).lock(options));
  const cycle = (client) => client.getLock(`${fixture.name}warm`).withLock(() => undefined);

  /** A client, and how often it has sent a command since it was last asked. */
  async function tappedClient(options) {
    const { client, proxy } = await fixture.faultyClient(options);
    const chunks = [];
    proxy.onRequest = (text) => chunks.push(text);
    const count = (command) => chunks.join('').split(`\r\n${command}\r\n`).length - 1;
    return { client, proxy, chunks, count };
  }

  describe('with no replica', () => {
    beforeEach(removeReplica);

    it('undoes a grant that times out while Redis is too busy to say so', async () => {
      const { client, proxy } = await fixture.faultyClient({ responseTimeout: 9_000 });
      const lock = client.getLock(fixture.name);
      const [admin, looper] = [fixture.connect(), fixture.connect()];
      await admin.config('SET', 'lua-time-limit', '10');
      fixture.defer(() => primary.call('config', 'set', 'lua-time-limit', '5000'));
      await lock.withLock(() => undefined);

      // Holds back the answer to the first attempt that has no query right ahead of it.
      let hasAsked, hold;
      const held = new Promise((resolve) => (hold = resolve));
      proxy.onRequest = (text, link) => {
        hasAsked ||= text.includes('replication');
        if (hasAsked || !text.includes('acquire')) return;
        proxy.onRequest = undefined;
        link.replies.hold();
        hold(link);
      };
      const failing = failsWith('REDIS_UNAVAILABLE', async () => {
        for (;;) {
          hasAsked = false;
          await lock.withLock(() => undefined, { wait: 0, lease: 600_000 });
        }
      });
      const link = await held;
      await until(() => admin.exists(fixture.name));
      looper.eval('while true do end', 0).catch(() => undefined);
      // By then, what the client knows of replicas is too old for the grant to count.
      await Promise.all([sleep(3_100), until(() => admin.get('any').then(() => false, Boolean))]);
      link.replies.resume();
      expect((await failing).message).to.include('BUSY');
      await admin.script('KILL');
      await until(() =>
        admin.exists(fixture.name).then(
          (count) => count === 0,
          () => false,
        ),
      );
    });

    it('sends no WAIT, looks at most once a second, and nothing while idle', async () => {
      const { client, proxy, chunks, count } = await tappedClient();
      await cycle(client);
      const links = proxy.links.size;
      chunks.length = 0;
      const start = performance.now();
      for (let turn = 0; turn < 50; turn++) await cycle(client);
      expect(count('evalsha')).to.equal(100);
      expect(count('replication')).to.be.at.most(1 + (performance.now() - start) / 1_000);
      expect([count('wait'), count('replicate')]).to.eql([0, 0]);
      expect(proxy.links.size).to.be.at.most(links);
      chunks.length = 0;
      await sleep(1_200);
      expect(chunks).to.eql([]);
    });

    it('notices a replica that comes, even at the first grant since', async () => {
      const client = fixture.client(patient);
      await cycle(client);
      await Promise.all([addReplica(), untilLookIsDue()]);
      lag();
      const locking = watched(take(client));
      await untilWaiting(primary);
      expect(locking.isSettled).to.equal(false);
      feed.restore();
      const { owner } = await locking;
      expect(await replica.call('hgetall', fixture.name)).to.eql({ [owner]: '1' });
    });

    for (const command of ['info', 'wait']) {
      it(`works where ${command} is refused`, async () => {
        const client = await fixture.clientWithout(command);
        for (const [kind, use] of Object.entries(PRIMITIVES))
          await use(client, fixture.name + kind);
      });
    }
  });

  describe('with a replica', () => {
    beforeEach(addReplica);

    it("works for every primitive, as a client's first call too", async () => {
      for (const [kind, use] of Object.entries(PRIMITIVES)) {
        await use(fixture.client(patient), fixture.name + kind);
      }
      const flight = fixture.client(patient).getSingleFlight(fixture.name);
      expect(await flight.run(() => 'done')).to.equal('done');
    });

    it('holds back the grant of every primitive while the replica lags', async () => {
      const client = fixture.client(patient);
      const named = (get, kind) => client[get](fixture.name + kind);
      const [semaphore, permits] = [
        named('getSemaphore', 'semaphore'),
        named('getPermitExpirableSemaphore', 'permits'),
      ];
      await Promise.all([semaphore.trySetPermits(1), permits.trySetPermits(1)]);
      const ticket = await (await take(client, `${fixture.name}ticket`)).handOff(60_000);
      lag();
      const calls = [
        ...['getLock', 'getFairLock', 'getFencedLock', 'getSpinLock'].map(
          (get) => () => named(get, get).lock(),
        ),
        () => named('getReadWriteLock', 'read').readLock().lock(),
        () => named('getReadWriteLock', 'write').writeLock().lock(),
        () => named('getTokenLock', 'token').lock(60_000),
        () => named('getLock', 'ticket').lock({ ticket }),
        () => semaphore.acquire(),
        () => permits.acquire(60_000),
        () => client.getMultiLock(named('getLock', 'a'), named('getLock', 'b')).lock(),
        () => {
          const resign = new AbortController();
          const election = named('getLeaderElection', 'leader');
          const run = election.run(() => resign.abort(), { signal: resign.signal });
          return run.catch((reason) => expect(reason).to.equal(resign.signal.reason));
        },
        () => new Promise((started) => void named('getSingleFlight', 'flight').run(started)),
      ].map((call) => watched(client.thread(call)));
      await untilWaiting(primary);
      await sleep(700);
      expect(calls.filter(({ isSettled }) => isSettled)).to.eql([]);
      feed.restore();
      await Promise.all(calls);
    });

    it("shares a flight's result while the replica lags, so that no waiter runs it again", async () => {
      const [runner, waiter] = [fixture.client(patient), fixture.client()];
      const ask = () => waiter.getSingleFlight(fixture.name).run(() => 'again', { wait: 10_000 });
      let asked;
      const fn = async () => {
        asked = runner.thread(ask);
        await fixture.untilSubscribed();
        lag();
        return 'once';
      };
      const ran = runner.getSingleFlight(fixture.name).run(fn, { keep: 60_000 });
      await until(() => asked !== undefined);
      expect([await asked, await ask()]).to.eql(['once', 'once']);
      feed.restore();
      expect(await ran).to.equal('once');
    });

    it('writes a script and its WAIT together', async () => {
      const { client, chunks } = await tappedClient(patient);
      await cycle(client);
      chunks.length = 0;
      await take(client);
      const withGrant = chunks.filter((text) => text.includes('acquire 1'));
      expect(withGrant).to.have.length(1);
      expect(withGrant[0]).to.include('\r\nwait\r\n');
    });

    for (const library of FAMILIES) {
      it(`leaves no grant when the replica is frozen, with ${library.name}`, async () => {
        const redis = fixture.bring({ stringNumbers: true }, undefined, library);
        const client = fixture.client({ redis, responseTimeout: 2_000 });
        await take(client, `${fixture.name}warm`, { wait: 20_000 });
        replica.signal('SIGSTOP');
        fixture.defer(() => replica.signal('SIGCONT'));
        const error = await failsWith('REPLICATION_FAILED', client.getLock(fixture.name).tryLock());
        expect(error.message).to.include('No replica acknowledged');
        await until(async () => (await primary.call('exists', fixture.name)) === 0);
      });
    }

    for (const when of ['before', 'after']) {
      it(`gives back grants that Redis made ${when} close() while the replica lags`, async () => {
        const client = fixture.client();
        const counter = `${fixture.name}permits`;
        const semaphore = client.getSemaphore(counter);
        await semaphore.trySetPermits(3);
        lag();
        const calls = [take(client), semaphore.acquire(2), semaphore.release()];
        const settled = Promise.allSettled(calls);
        if (when === 'before') await until(() => primary.call('exists', fixture.name));
        await client.close();
        const codes = (await settled).map(({ reason }) => reason?.code);
        expect(codes).to.eql(['CLIENT_CLOSED', 'CLIENT_CLOSED', undefined]);
        expect(await primary.call('exists', fixture.name)).to.equal(0);
        expect(await primary.call('get', counter)).to.equal('4');
      });
    }

    it('renews, releases and refuses while more grants are stalled than it has links', async () => {
      const client = fixture.client({ ...patient, watchdogTimeout: 2_400 });
      const hold = await take(client);
      lag();
      const stalled = [];
      for (let index = 0; index < 12; index++) {
        stalled.push(watched(take(client, fixture.name + index, { lease: 60_000 })));
        await until(() => primary.call('exists', fixture.name + index));
      }
      expect(await client.thread(() => client.getLock(fixture.name).tryLock())).to.equal(false);
      await sleep(2_400);
      expect(hold.isValid).to.equal(true);
      await hold.release();
      expect(stalled.filter(({ isSettled }) => isSettled)).to.eql([]);
      feed.restore();
      await Promise.all(stalled);
    });

    it('grants nothing for two seconds after its last replica has gone, but releases', async () => {
      const client = fixture.client(patient);
      const hold = await take(client, `${fixture.name}held`);
      lag();
      const locking = watched(take(client));
      await untilWaiting(primary);
      const start = performance.now();
      await removeReplica();
      await sleep(500);
      const later = watched(take(client, `${fixture.name}later`));
      const grantedAt = [locking, later].map((call) => call.then(() => performance.now()));
      await hold.release();
      const releasedAt = performance.now();
      for (const time of await Promise.all(grantedAt)) {
        expect(time)
          .to.be.above(start + 1_990)
          .and.above(releasedAt);
      }
      expect(await primary.call('hgetall', fixture.name)).to.eql({ [(await locking).owner]: '1' });
    });

    it('says why, to a call that cannot outlast that pause', async () => {
      const client = fixture.client({ responseTimeout: 1_500 });
      await take(client, `${fixture.name}warm`, { wait: 20_000 });
      await Promise.all([removeReplica(), untilLookIsDue()]);
      const error = await failsWith('REPLICATION_FAILED', client.getLock(fixture.name).tryLock());
      expect(error.message).to.include('lost its last replica');
      await take(client, fixture.name, { wait: 20_000 });
    });

    it('makes do with the links that it has when it can open no more', async () => {
      const client = await fixture.clientWithout('flushall', patient);
      await cycle(client);
      await fixture.redis.acl('SETUSER', `${fixture.name}flushall`, 'resetpass', '>another');
      await fixture.redis.acl('LOG', 'RESET');
      lag();
      const first = watched(take(client));
      await untilWaiting(primary);
      const second = watched(take(client, `${fixture.name}second`));
      await until(async () => (await fixture.redis.acl('LOG')).length > 0);
      await sleep(200);
      feed.restore();
      await Promise.all([first, second]);
    });

    it('logs in again when the password changes while a link connects', async () => {
      const username = fixture.name;
      await fixture.redis.acl('SETUSER', username, 'on', '>secret', '~*', '&*', '+@all');
      const outdated = [];
      const credentials = () => ({ username, password: outdated.pop() ?? 'secret' });
      const client = fixture.client({ ...patient, credentials });
      await fixture.untilReachable(client);
      outdated.push('former');
      await take(client);
      expect(outdated).to.eql([]);
    });

    it('finds the replica where INFO is refused', async () => {
      const user = { username: fixture.name, password: 'secret' };
      await fixture.redis.acl(
        'SETUSER',
        user.username,
        'on',
        '>secret',
        '~*',
        '&*',
        '+@all',
        '-info',
      );
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      const client = fixture.client({ ...patient, redis: fixture.bring(user, address) });
      let isFound = false;
      proxy.onRequest = (text) => (isFound ||= text.includes('\r\nreplicate\r\n'));
      // Before Redis 7.2, a look can miss a replica that is slow to answer.
      await until(() => cycle(client).then(() => isFound));
      lag();
      const locking = watched(take(client));
      await until(() => primary.call('exists', fixture.name));
      await sleep(700);
      expect(locking.isSettled).to.equal(false);
      feed.restore();
      await locking;
    });

    it('does without it where WAIT is refused, and where INFO is too', async () => {
      lag();
      const client = await fixture.clientWithout('wait');
      for (const [kind, use] of Object.entries(PRIMITIVES)) await use(client, fixture.name + kind);
      const blind = await fixture.clientWithout('info');
      await fixture.redis.acl('SETUSER', `${fixture.name}info`, '-wait');
      expect((await take(blind)).isValid).to.equal(true);
    });

    it("keeps no process alive once the user's own connection is closed", async () => {
      const child = fixture.fork(new URL('children/quitter.mjs', import.meta.url));
      expect(await once(child, 'exit')).to.eql([0, null]);
    });

    it('waits for the replica while the address is still being probed', async () => {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      proxy.onRequest = (text, link) => text.includes('run_id') && link.replies.hold();
      const redis = fixture.connect({ enableReadyCheck: false }, address);
      lag();
      const lock = fixture.client({ redis, responseTimeout: 2_000 }).getLock(fixture.name);
      const locking = watched(lock.lock({ wait: 30_000 }));
      await untilWaiting(primary);
      expect(locking.isSettled).to.equal(false);
      feed.restore();
      await locking;
    });

    it('waits for the replica though the network broke twice during the probe', async () => {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      const broken = new Set();
      proxy.onRequest = (text, link) => {
        if (!text.includes('run_id') || broken.size === 2) return;
        broken.add(link);
        proxy.cut();
      };
      lag();
      const lock = fixture.client(patient, address).getLock(fixture.name);
      const locking = watched(lock.lock({ wait: 30_000 }));
      await Promise.race([locking, untilWaiting(primary)]);
      expect([broken.size, locking.isSettled]).to.eql([2, false]);
      feed.restore();
      await locking;
    });

    it('reads the setting as people type it', async () => {
      lag();
      for (const replicas of [false, 'false', ' False ']) await cycle(fixture.client({ replicas }));
      for (const [replicas, words] of [
        [' AUTO ', 'No replica acknowledged'],
        [{ count: ' 2', timeout: '100' }, 'needs 2 replicas'],
      ]) {
        const client = fixture.client({ replicas, responseTimeout: 2_000 });
        const lock = client.getLock(fixture.name + words);
        expect((await failsWith('REPLICATION_FAILED', lock.tryLock())).message).to.include(words);
      }
    });

    for (const library of FAMILIES) {
      it(`has one holder after a lagging replica is promoted, with ${library.name}`, async () => {
        const { address, proxy } = await fixture.deployment.throughProxy();
        fixture.defer(() => proxy.stop());
        const client = fixture.client({ ...patient, redis: fixture.bring({}, address, library) });
        await cycle(client);
        lag();
        const attempt = client.getLock(fixture.name).tryLock();
        await untilWaiting(primary);
        await replica.call('replicaof', 'no', 'one');
        await take(fixture.client({ redis: replica.url }));
        proxy.divert(primary, replica);
        expect(await attempt).to.equal(false);
        feed.cut();
      });
    }
  });
});

for (const topology of ['sentinel', 'cluster']) {
  describe(`a failover to a replica that lags, on ${topology}`, () => {
    const fixture = useReplicated(topology);

    for (const library of FAMILIES) {
      it(`loses no grant, with ${library.name}`, async () => {
        const { deployment, name } = fixture;
        const clients = {};
        const take = (options, suffix) => {
          const redis = fixture.bring({}, undefined, library);
          const client = fixture.client({ ...options, redis, watchdogTimeout: 600_000 });
          clients[suffix] = client;
          return client.thread(() => client.getLock(`{${name}}${suffix}`).lock({ wait: 50_000 }));
        };
        const [primary, heir] = [
          await deployment.primaryOf(name),
          await deployment.replicaOf(name),
        ];
        const kept = await take({}, 'kept');
        // It stays online, and drops what it has not applied when its link to the primary ends.
        await heir.call('client', 'pause', 50_000, 'write');
        const unacknowledged = await take({ replicas: false }, 'lost');
        const locking = watched(take({}, 'waits'));
        await untilWaiting(primary);
        expect(locking.isSettled).to.equal(false);
        await primary.kill();
        await heir.call('client', 'kill', 'type', 'master');
        await heir.call('client', 'unpause');
        await deployment.failOver(name);

        const hold = await locking;
        expect(await heir.call('hgetall', hold.name)).to.eql({ [hold.owner]: '1' });
        expect((await aborted(unacknowledged.signal)).message).to.include('no longer has it');
        // Each user's client finds the new primary in its own time.
        await fixture.untilReachable(clients.kept);
        await Promise.all([kept.release(), hold.release()]);
      });
    }
  });
}

describe('a primary that comes back as an empty replica before the sentinels have noticed', () => {
  const fixture = useReplicated('sentinel');

  for (const library of FAMILIES) {
    it(`is not asked about a hold, with ${library.name}`, async () => {
      const { deployment, name } = fixture;
      const [primary] = [await deployment.primaryOf(), await deployment.replicaOf()];
      const redis = fixture.bring({}, undefined, library);
      const client = fixture.client({ redis, watchdogTimeout: 600_000, responseTimeout: 2_000 });
      const hold = await client.getLock(name).lock({ wait: 50_000 });
      await primary.restart(['--replicaof', primary.host, String(await freePort())]);
      await failsWith('REDIS_UNAVAILABLE', client.getLock(name).isLocked());
      await deployment.failOver();
      await fixture.untilReachable(client);
      await hold.release();
    });
  }
});

describe('a client that closes while a cluster node is silent', () => {
  const fixture = useReplicated('cluster');

  it('opens no connection afterwards to look for its replica', async () => {
    const { deployment, name } = fixture;
    const [primary, replica] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
    const { client, proxy } = await fixture.faultyClient();
    await client.getLock(name).withLock(() => undefined, { wait: 30_000 });
    await replica.call('client', 'pause', 50_000, 'write');
    fixture.defer(() => replica.call('client', 'unpause'));
    let waits = 0;
    // The second WAIT is the long one, during which the client asks whether the replica is still there.
    const looking = new Promise((resolve) => {
      proxy.onRequest = (text) => {
        if (text.includes('\r\nwait\r\n')) waits++;
        if (waits >= 2 && text.includes('replication')) resolve(proxy.silence());
      };
    });
    const failed = failsWith('CLIENT_CLOSED', client.getLock(name).lock());
    await looking;
    proxy.onRequest = undefined;
    await Promise.all([client.close(), failed]);
    proxy.restore();
    await sleep(500);
    await until(async () => !(await primary.call('client', 'list')).includes(client.id));
  });
});

describe("a cluster's primary that loses its replica, and is then reached by another address", () => {
  const fixture = useReplicated('cluster');

  it('still grants nothing for two seconds', async () => {
    const { deployment, name } = fixture;
    const [primary, replica] = [await deployment.primaryOf(name), await deployment.replicaOf(name)];
    const { address, proxy } = await deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    let detours = {};
    const natMap = (node) => detours[node] ?? null;
    const client = fixture.client(patient, { ...deployment.address, natMap });
    await client.getLock(name).withLock(() => undefined);

    await replica.kill();
    await until(async () => (await primary.call('info', 'replication')).includes('slaves:0'));
    detours = address.natMap;
    let isDetoured = false;
    proxy.onRequest = (text) => (isDetoured ||= /\nacquire \d/.test(text));
    // A listing asks for the cluster's nodes anew.
    await namesOf(client.list());
    const askedAt = performance.now();
    await client.getLock(name).lock();
    expect(isDetoured).to.equal(true);
    expect(performance.now() - askedAt).to.be.above(1_900);
  });
});
