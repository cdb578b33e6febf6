// The watchdog's worker thread must reach Redis wherever, and for as long as, the main thread can.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { freePort, RedisServer, startWithTls, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Client } from '../../dist/client/client.js';
import { runtimeFor } from '../../dist/redis/drivers/select.js';
import { CLIENTS } from '../support/clients.mjs';
import { blockFor, failsWith, useRedis } from '../support/fixture.mjs';
import { messageFrom, take } from './support.mjs';

const child = (name) => new URL(`children/${name}.mjs`, import.meta.url);
// At its first stall the worker must load its client within this, on a machine that runs other tests.
const watchdogTimeout = 3_000;
const STALL = 1.2 * watchdogTimeout;

/** Each release would reject if its hold had been lost. */
async function holdThroughStall(clients) {
  const holds = await Promise.all(clients.map((each) => take(each, each.getLock(each.id))));
  blockFor(STALL);
  await Promise.all(holds.map((hold) => hold.release()));
}

describe("the worker's way to Redis", () => {
  const fixture = useRedis();
  const clientThrough = (driver, address, options) =>
    fixture.client({ watchdogTimeout, redis: fixture.bring(options, address, CLIENTS[driver]) });

  async function start(args) {
    const server = await RedisServer.start(args);
    fixture.defer(() => server.stop());
    return server;
  }

  /** A cluster of one node. */
  async function startCluster(...args) {
    const server = await start(['--cluster-enabled', 'yes', ...args]);
    await server.call('cluster', 'addslots', ...Array(16_384).keys());
    await until(async () => /cluster_state:ok/.test(await server.call('cluster', 'info')));
    return server;
  }

  it("needs no INFO where the user's client does without", async () => {
    const { host, port } = await start(['--rename-command', 'INFO', '']);
    const address = { topology: 'single', host, port };
    await holdThroughStall([
      clientThrough('ioredis5', address, { enableReadyCheck: false }),
      clientThrough('node-redis6', address),
    ]);
  });

  it('needs no CLUSTER INFO', async () => {
    const server = await startCluster('--cluster-announce-ip', '127.0.0.1');
    const { host, port } = server;

    await server.call('acl', 'setuser', 'default', '-cluster', '+cluster|slots');
    await holdThroughStall([
      clientThrough('node-redis6', { topology: 'cluster', nodes: [{ host, port }] }),
    ]);
  });

  if (Object.values(networkInterfaces()).some((all) => all.some((it) => it.address === '::1'))) {
    it('leads to a cluster whose nodes have IPv6 addresses', async () => {
      // This is 127.0.0.1, where the server listens.
      const host = '::ffff:127.0.0.1';
      const { port } = await startCluster('--cluster-announce-ip', host);
      const address = { topology: 'cluster', nodes: [{ host, port }] };
      await holdThroughStall(['ioredis5', 'node-redis6'].map((it) => clientThrough(it, address)));
    });
  }

  it("passes the TLS options and passwords of node-redis's sentinels", async () => {
    const { servers, ports, certificate, stop } = await startWithTls('IP:127.0.0.1');
    fixture.defer(stop);
    const [{ host, directory }] = servers;
    await servers[0].call('acl', 'setuser', 'locks', 'on', '>data', '~*', '&*', '+@all');
    const [port, file] = [await freePort(), join(directory, 'sentinel.conf')];
    writeFileSync(file, `requirepass watch\nsentinel monitor main ${host} ${ports[0]} 1\n`);
    await start([
      ...[file, '--sentinel', '--tls-port', String(port), '--tls-replication', 'yes'],
      ...['--tls-cert-file', certificate, '--tls-key-file', join(directory, 'key.pem')],
      ...['--tls-ca-cert-file', certificate, '--tls-auth-clients', 'no'],
    ]);
    const socket = { tls: true, ca: readFileSync(certificate) };
    const address = { topology: 'sentinel', name: 'main', sentinels: [{ host, port }] };
    const client = clientThrough('node-redis6', address, {
      username: 'locks',
      password: 'data',
      forNodes: { socket },
      sentinelClientOptions: { socket, password: 'watch' },
    });
    await fixture.untilReachable(client);
    await holdThroughStall([client]);
  });

  it('has a fresh login for a first hold that comes long after connecting', async () => {
    const username = fixture.name;
    let password = 'old';
    let given;
    const login = () => (given = { username, password });
    await fixture.redis.acl('SETUSER', username, 'on', '>old', '~*', '&*', '+@all');
    const runtime = runtimeFor(fixture.redisFor());
    // A minute passes in 20 ms.
    const setTimeout = (action, delay) =>
      runtime.clock.setTimeout(action, delay === 60_000 ? 20 : delay);
    const client = new Client(
      { watchdogTimeout, credentials: login },
      {
        ...runtime,
        clock: { ...runtime.clock, setTimeout },
      },
    );
    fixture.defer(() => client.close());
    await fixture.untilReachable(client);
    for (password of ['newer', 'newest']) {
      await fixture.redis.acl('SETUSER', username, 'resetpass', `>${password}`);
      await until(() => given.password === password);
      await holdThroughStall([client]);
    }
  });
});

describe("the worker's way to Redis under Sentinel", () => {
  const fixture = useRedis('sentinel');

  it('follows a failover during a stall', async () => {
    const children = ['ioredis5', 'node-redis6'].map((driver) =>
      fixture.fork(child('blocker'), { driver }),
    );
    await Promise.all(children.map(messageFrom));
    const reports = Promise.all(children.map(messageFrom));
    await fixture.deployment.failOverGracefully();
    expect(await reports).to.eql([true, true]);
  });
});

describe("the worker's life", () => {
  const fixture = useRedis();

  it('goes on after an uncaught error during a stall', async () => {
    const started = once(process, 'worker');
    const client = fixture.client({ watchdogTimeout });
    const [worker] = await started;
    const error = new Promise((resolve) => client.once('error', resolve));
    await client.getLock(fixture.name).withLock(() => {
      blockFor(STALL);
      // No message is null, so reading this one throws.
      worker.postMessage(null);
      blockFor(STALL);
    });
    expect((await error).message).to.match(/worker thread.*null/);
  });

  it('ends with the last client that is dropped unclosed, and keeps none from going', async () => {
    const dropper = fixture.fork(child('dropper'), {}, { execArgv: ['--expose-gc'] });
    expect(await once(dropper, 'exit')).to.eql([0, null]);
  });

  it('is not begun again by a call on a closed client', async () => {
    const client = fixture.client({ maxStall: 5_000 });
    await client.close();
    const workers = [];
    const onWorker = (worker) => workers.push(worker);
    process.on('worker', onWorker);
    fixture.defer(() => process.off('worker', onWorker));
    await failsWith('CLIENT_CLOSED', client.getLock(fixture.name).tryLock());
    await fixture.redis.ping();
    expect(workers).to.have.length(0);
  });
});
