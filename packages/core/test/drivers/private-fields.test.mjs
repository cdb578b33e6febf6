// Each test fails if a version of a Redis client, or of Node, moves a private field that we use.
import { AsyncLocalStorage, AsyncResource, executionAsyncResource } from 'node:async_hooks';
import { once } from 'node:events';
import { Socket } from 'node:net';
import { freePort, LOOPBACK, until } from '@leasehold/testkit';
import { expect } from 'chai';
import * as ofNode from '../../dist/context/private-fields.js';
import * as ofIoredis from '../../dist/redis/drivers/ioredis/private-fields.js';
import * as ofNodeRedis from '../../dist/redis/drivers/node-redis/private-fields.js';
import { CLIENTS } from '../support/clients.mjs';
import { useRedis } from '../support/fixture.mjs';
import { connected } from './support.mjs';

const ignore = () => undefined;
const libraries = Object.values(CLIENTS);

describe('the private fields of ioredis', () => {
  const fixture = useRedis();

  for (const library of libraries.filter(({ isNodeRedis }) => !isNodeRedis)) {
    describe(library.name, () => {
      function unconnected(options) {
        const users = library.open(fixture.deployment.address, { lazyConnect: true, ...options });
        fixture.defer(users.close);
        return users.redis;
      }

      /** A client that has lost its socket, and waits a minute before it opens another. */
      async function reconnecting(prepare) {
        const { redis } = await connected(fixture, library, { retryStrategy: () => 60_000 });
        await prepare?.(redis);
        redis.stream.destroy();
        await until(() => redis.status === 'reconnecting');
        return redis;
      }

      it('show the selected db, also after a reconnect has begun', async () => {
        const redis = await reconnecting(async (each) => {
          await each.select(3);
          expect(ofIoredis.selectedDb(each)).to.equal(3);
        });
        // This starts a connection whose own db is still 0.
        const connecting = redis.connect();
        expect(ofIoredis.selectedDb(redis)).to.equal(3);
        await connecting;
      });

      it('show that a client was closed while it had no socket', async () => {
        const redis = await reconnecting();
        expect(ofIoredis.wasClosedWithoutSocket(redis)).to.equal(false);
        redis.disconnect();
        // Version 6 gives it the status 'end' by itself.
        expect(redis.status === 'end' || ofIoredis.wasClosedWithoutSocket(redis)).to.equal(true);
      });

      it('have the timer of the next reconnect, also for a cluster', async () => {
        const nodes = [{ host: LOOPBACK, port: await freePort() }];
        const cluster = new (library.load().Cluster)(nodes, { clusterRetryStrategy: () => 60_000 });
        fixture.defer(() => cluster.disconnect());
        await new Promise((resolve) => cluster.on('error', ignore).on('reconnecting', resolve));
        for (const client of [cluster, await reconnecting()]) {
          ofIoredis.unrefReconnectTimer(client);
          expect(client.reconnectTimeout.hasRef()).to.equal(false);
        }
      });

      it('show the unanswered commands, and whether it has subscribed', async () => {
        const { redis } = await connected(fixture, library);
        expect(ofIoredis.isSubscriber(redis)).to.equal(false);
        void redis.echo('out');
        expect(ofIoredis.unansweredCount(redis)).to.equal(1);
        expect(await Promise.all(ofIoredis.unansweredCommands(redis))).to.eql(['out']);
        await redis.subscribe(fixture.name);
        expect(ofIoredis.isSubscriber(redis)).to.equal(true);
      });

      it('have the timer of socketTimeout', async () => {
        const { redis } = await connected(fixture, library, { socketTimeout: 500 });
        const { stream } = redis;
        const silence = redis.blpop(fixture.name, 1);
        ofIoredis.clearSocketTimeout(redis);
        await silence;
        expect(stream.destroyed).to.equal(false);
      });

      it('have the connector, its socket and whether it is still wanted', async () => {
        const { redis } = await connected(fixture, library);
        const connector = ofIoredis.connectorOf(redis);
        expect(connector).to.include({ stream: redis.stream, connecting: true });
        redis.disconnect();
        expect(connector.connecting).to.equal(false);
      });

      it('let the connector fail with an error of its own', async () => {
        const redis = unconnected({ retryStrategy: null });
        const firstError = new Error('no password');
        const connect = async () => new Socket().destroy();
        Object.assign(ofIoredis.connectorOf(redis), { firstError, connect });
        redis.connect().catch(ignore);
        expect(await once(redis, 'error')).to.eql([firstError]);
      });

      it('take a login while the socket opens, and another ready check', async () => {
        // Without the right to INFO, which the usual ready check sends.
        await fixture.redis.call('acl', 'setuser', 'late', 'on', '>p', '+@all', '-info');
        await fixture.redis.call('acl', 'log', 'reset');
        const redis = unconnected();
        ofIoredis.useAuthAsReadyCheck(redis);
        const connecting = redis.connect();
        ofIoredis.setAuthArguments(redis, ['late', 'p']);
        await connecting;
        expect(await redis.call('acl', 'whoami')).to.equal('late');
        expect(await fixture.redis.call('acl', 'log')).to.eql([]);
      });

      it("have a cluster's first nodes, and the way to connect to a sentinel", () => {
        const { Cluster, Redis } = library.load();
        const { host, port } = fixture.deployment.address;
        const nodes = [{ host, port }];
        expect(ofIoredis.startupNodesOf(new Cluster(nodes, { lazyConnect: true }))).to.eql(nodes);
        const redis = new Redis({ name: 'primary', sentinels: nodes, lazyConnect: true });
        expect(ofIoredis.connectorOf(redis).connectToSentinel).to.be.a('function');
        expect(ofIoredis.connectorOf(redis).options).to.equal(redis.options);
      });
    });
  }
});

describe('the private fields of node-redis', () => {
  const fixture = useRedis('sentinel');

  for (const library of libraries.filter(({ isNodeRedis, RESP }) => isNodeRedis && !RESP)) {
    describe(library.name, () => {
      // Version 5 has no prefix and no multi-db client, and cannot copy a sentinel object.
      const isVersion6 = library.hasKeyPrefix;
      const unconnected = (address, options) =>
        library.open(address, { lazyConnect: true, ...options }).redis;

      it('show the prefix that is applied', () => {
        const { address } = fixture.deployment;
        const [node] = address.sentinels;
        const others = [
          { topology: 'single', ...node },
          { topology: 'cluster', nodes: [node] },
        ];
        for (const each of [address, ...others]) {
          const redis = unconnected(each, { keyPrefix: 'app:' });
          expect(ofNodeRedis.keyPrefixOf(redis)).to.equal(isVersion6 ? 'app:' : '');
        }
      });

      it("show a cluster's options", () => {
        const [socket] = fixture.deployment.address.sentinels;
        const cluster = unconnected({ topology: 'cluster', nodes: [socket] });
        expect(ofNodeRedis.showsClusterOptions(cluster)).to.equal(true);
        expect(ofNodeRedis.clusterOptionsOf(cluster).rootNodes).to.eql([{ socket }]);
      });

      it("show a sentinel object's options, and its client for the primary", async () => {
        const { redis } = await connected(fixture, library);
        const { name } = fixture.deployment.address;
        expect(ofNodeRedis.sentinelOptionsOf(redis)?.name).to.equal(isVersion6 ? name : undefined);
        const port = await ofNodeRedis.runOnPrimary(redis, ({ options }) => options.socket.port);
        expect(port).to.equal((await fixture.deployment.primaryOf()).port);
      });

      it('tell a multi-db client from any other', async () => {
        const { url } = await fixture.deployment.primaryOf();
        const { createClient, createMultiDbClient } = library.load();
        expect(ofNodeRedis.isMultiDbClient(createClient({ url }))).to.equal(false);
        if (!isVersion6) return;
        const { client } = createMultiDbClient({ databases: [{ options: { url } }] });
        expect(ofNodeRedis.isMultiDbClient(client)).to.equal(true);
      });
    });
  }
});

describe('the private fields of Node', () => {
  const storage = new AsyncLocalStorage();
  after(() => storage.disable());

  it('have the stores of an async resource', () => {
    const resource = storage.run('request', () => new AsyncResource('test'));
    const read = () => resource.runInAsyncScope(() => storage.getStore());
    expect(read()).to.equal('request');
    ofNode.clearStores(resource);
    expect(read()).to.equal(undefined);
  });

  it('show whether a store lives on the current resource', () => {
    const isOnResource = storage.run('request', () => {
      const resource = executionAsyncResource();
      return Object.getOwnPropertySymbols(resource).some((key) => resource[key] === 'request');
    });
    expect(ofNode.keepsStoreOnResource(storage)).to.equal(isOnResource);
  });
});
