import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';

describe('races on the way to a single server', () => {
  const fixture = useRedis();
  const primary = () => fixture.deployment.primaryOf();
  const blockedClients = async () =>
    Number(/blocked_clients:(\d+)/.exec(await fixture.redis.info('clients'))[1]);

  async function startReplica() {
    const { host, port } = await primary();
    const replica = await RedisServer.start(['--replicaof', host, String(port)]);
    fixture.defer(() => replica.stop());
    await until(async () => (await fixture.redis.info('replication')).includes('state=online'));
    return replica;
  }

  before(() => fixture.redis.config('SET', 'repl-diskless-sync-delay', '0'));

  it('answers every call that is made in the tick in which the client closes', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    await lock.isLocked();
    const closing = client.close();
    const codes = [];
    const ask = () => lock.isLocked().catch(({ code }) => codes.push(code));
    void ask().then(ask);
    await closing;
    await until(() => codes.length === 2);
    expect(codes).to.eql(['CLIENT_CLOSED', 'CLIENT_CLOSED']);
  });

  it('locks in the db that a prefixed client has selected', async () => {
    const redis = fixture.connect({ keyPrefix: 'app:' });
    await redis.select(3);
    await fixture.client({ redis }).getLock(fixture.name).lock();
    expect(await redis.exists(fixture.name)).to.equal(1);
  });

  it('locks in its db once a busy server is free again', async () => {
    const redis = fixture.connect({ db: 3 });
    await Promise.all([redis.ping(), fixture.redis.config('SET', 'lua-time-limit', '10')]);
    const endless = fixture.connect().eval('while true do end', 0);
    endless.catch(() => undefined);
    await until(() => fixture.redis.get('any').then(() => false, Boolean));
    const locking = fixture.client({ redis }).getLock(fixture.name).lock({ wait: 10_000 });
    await new Promise(setImmediate);
    await redis.get('any').catch(() => fixture.redis.script('KILL'));
    await locking;
    expect(await redis.exists(fixture.name)).to.equal(1);
  });

  it('keeps waiting when the primary is demoted during WAIT', async () => {
    const heir = await RedisServer.start();
    fixture.defer(() => heir.stop());
    const client = fixture.client({
      replicas: { count: 1, timeout: 9_000 },
      responseTimeout: 10_000,
    });
    const locking = client.getLock(fixture.name).lock({ wait: 20_000 });
    locking.catch(() => undefined);
    await until(async () => (await blockedClients()) === 1);
    await fixture.redis.pipeline().replicaof(heir.host, heir.port).replicaof('no', 'one').exec();
    await startReplica();
    expect((await locking).isValid).to.equal(true);
  });

  it('gives up every idle link to a primary once one has gone silent', async () => {
    const { client, proxy } = await fixture.faultyClient({
      replicas: { count: 1, timeout: 400 },
      responseTimeout: 800,
    });
    const attempt = (suffix) =>
      client.thread(() => client.getLock(fixture.name + suffix).tryLock());
    const before = new Set(proxy.links);
    // Without a replica each WAIT blocks its link, so the next attempt opens another.
    const attempts = [];
    while (attempts.length < 8) {
      attempts.push(attempt(attempts.length).catch(() => undefined));
      await new Promise(setImmediate);
    }
    await Promise.all([...attempts, startReplica()]);
    for (const link of proxy.links) if (!before.has(link)) link.silence();

    let failures = 0;
    while (!(await attempt(`again${failures}`).catch(() => false))) failures++;
    expect(failures).to.be.within(1, 4);
  });
});

describe('races on the way to a cluster', () => {
  const fixture = useRedis('cluster');

  it('keeps a lock for its minHold when it is released while its slot migrates', async () => {
    const hold = await fixture.client().getLock(fixture.name).lock({ minHold: 60_000 });
    const move = await fixture.deployment.beginSlotMove(fixture.name);
    await hold.release().finally(() => move.finish());
    expect(await fixture.client().getLock(fixture.name).tryLock()).to.equal(false);
  });

  it('pauses between connections to a node that is down, however many wait for replicas', async () => {
    const times = [];
    const down = createServer((socket) => {
      times.push(performance.now());
      socket.destroy();
    });
    await once(down.listen(0, '127.0.0.1'), 'listening');
    fixture.defer(() => down.close());
    const { address } = fixture.deployment;
    const { host, port } = await fixture.deployment.primaryOf(fixture.name);
    const natMap = { [`${host}:${port}`]: { host, port: down.address().port } };
    const nodes = address.nodes.filter((node) => node.port !== port);
    const options = { replicas: { count: 1, timeout: 50 }, responseTimeout: 1_000 };
    const client = fixture.client(options, { ...address, nodes, natMap });
    await Promise.allSettled(
      Array.from({ length: 600 }, (_, index) => client.getLock(fixture.name + index).tryLock()),
    );
    expect(times.length).to.be.within(1, 20 + (times.at(-1) - times[0]) / 10);
  });

  it('reports a wrong password without showing it', async () => {
    const login = { username: 'nobody', password: 'hunter2' };
    // Only a connection of its own, as with `credentials`, raises the client's error event.
    const clients = [
      { redis: fixture.connect({ keyPrefix: 'app:', ...login }) },
      { credentials: () => login },
    ];
    const errors = [];
    for (const client of clients.map((options) => fixture.client(options))) {
      client.on('error', (error) => errors.push(error));
      errors.push(await failsWith('REDIS_REFUSED', client.getLock(fixture.name).tryLock()));
    }
    expect(errors.length).to.be.above(clients.length);
    expect(inspect(errors, { depth: null })).not.to.include('hunter2');
  });
});

describe('races on the way to a primary that sentinels watch', () => {
  const fixture = useRedis('sentinel');

  it("keeps a hold when the user's connection goes silent, and leaves that as it is", async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const redis = fixture.connect({}, address);
    await redis.ping();
    const { stream } = redis;
    const client = fixture.client({ redis, responseTimeout: 700 });
    const hold = await client.getLock(fixture.name).lock();
    // As when the primary's host loses power: nothing closes the connection.
    for (const link of proxy.links) link.silence();
    await failsWith('REDIS_UNAVAILABLE', hold.extend(40_000));
    await until(() =>
      hold.extend(40_000).then(
        () => true,
        () => false,
      ),
    );
    expect(redis.stream).to.equal(stream);
    expect(redis.status).to.equal('ready');
  });
});
