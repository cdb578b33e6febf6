import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createClient, LeaseholdError } from '@leasehold/core';
import { connectTo, startDeployment, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { namedClient } from './clients.mjs';

let nameCount = 0;

/**
 * Gives the enclosing `describe` real Redis servers. Each test gets a fresh `name`, and whatever it
 * opens through the fixture is closed after it.
 */
export function useRedis(topology = 'single', deploymentOptions) {
  const cleanUps = [];
  const shared = new Map();

  /** A test's clients share the named one, since dozens would keep the machine busy connecting. */
  function redisFor(address = fixture.deployment.address) {
    if (namedClient !== undefined) {
      if (!shared.has(address)) shared.set(address, fixture.bring({}, address).setMaxListeners(0));
      return shared.get(address);
    }
    const { topology, host, port } = address;
    return topology === 'single' ? `redis://${host}:${port}` : fixture.connect({}, address);
  }

  const fixture = {
    deployment: undefined,
    /** A direct ioredis client, for looking at keys and for playing the Java side. */
    redis: undefined,
    name: undefined,
    redisFor,

    defer(cleanUp) {
      cleanUps.push(cleanUp);
    },

    /** An ioredis client, as a user would bring. */
    connect(options, address = fixture.deployment.address) {
      const redis = connectTo(address, options);
      fixture.defer(() => redis.disconnect());
      return redis;
    },

    /** A user's client of some library, by default the one under test. It is still connecting. */
    bring(options, address = fixture.deployment.address, library = namedClient) {
      if (library === undefined) return fixture.connect(options, address);
      const { redis, close } = library.open(address, options);
      fixture.defer(close);
      return redis;
    },

    /** A client. It is given a user's, but on a single server a URL unless a driver is named. */
    client(options, address = fixture.deployment.address) {
      const client = createClient({ ...options, redis: options?.redis ?? redisFor(address) });
      fixture.defer(() => client.close());
      return client;
    },

    /** A client whose Redis user may run anything but `command`. For a single server. */
    async clientWithout(command, options) {
      const [username, password] = [fixture.name + command, 'secret'];
      const rules = ['on', `>${password}`, '~*', '&*', '+@all', `-${command}`];
      await fixture.redis.acl('SETUSER', username, ...rules);
      return fixture.client({ ...options, redis: fixture.bring({ username, password }) });
    },

    /** A connected client whose every connection goes through a proxy that can break it. */
    async faultyClient(options) {
      const { address, proxy } = await fixture.deployment.throughProxy();
      fixture.defer(() => proxy.stop());
      const client = fixture.client(options, address);
      fixture.defer(() => proxy.restore());
      await fixture.untilReachable(client);
      return { client, proxy, address };
    },

    /** Resolves once Redis answers the client. */
    untilReachable: (client) =>
      until(() =>
        client
          .getLock(fixture.name)
          .isLocked()
          .then(
            () => true,
            () => false,
          ),
      ),

    /** Runs `command(redis)` on each primary, and gives the results. */
    async onPrimaries(command) {
      const results = [];
      for (const { host, port } of await fixture.deployment.primaries()) {
        const redis = new Redis({ host, port });
        results.push(await command(redis).finally(() => redis.disconnect()));
      }
      return results;
    },

    /** Every key that mentions this test's name, but the record of its waiters, which lags by seconds. */
    async keys() {
      const keys = await fixture.onPrimaries((redis) => redis.keys('*'));
      return keys
        .flat()
        .filter((key) => key.includes(fixture.name) && !key.startsWith('leasehold_waiters'));
    },

    /** Every subscribed channel that mentions this test's name. */
    async channels() {
      const lists = await fixture.onPrimaries(async (redis) => [
        await redis.pubsub('CHANNELS'),
        // Redis 6.2 has no sharded channels.
        await redis.pubsub('SHARDCHANNELS').catch(() => []),
      ]);
      return lists.flat(2).filter((channel) => channel.includes(fixture.name));
    },

    /** Resolves once some waiter has subscribed for this test's name. */
    untilSubscribed: () => until(async () => (await fixture.channels()).length > 0),

    /** Forks a script, which finds `{ address, name, ...input }` as JSON in its first argument. */
    fork(script, input, options) {
      const { deployment, name } = fixture;
      const argument = JSON.stringify({ address: deployment.address, name, ...input });
      const child = fork(script, [argument], { execArgv: [], ...options });
      fixture.defer(async () => child.kill('SIGKILL') && once(child, 'exit'));
      return child;
    },
  };

  before(async () => {
    namedClient?.load();
    fixture.deployment = await startDeployment(topology, deploymentOptions);
    fixture.redis = connectTo(fixture.deployment.address);
  });
  beforeEach(() => {
    fixture.name = `test-${++nameCount}.`;
  });
  afterEach(async () => {
    while (cleanUps.length > 0) await cleanUps.pop()();
    shared.clear();
  });
  after(async () => {
    fixture.redis?.disconnect();
    await fixture.deployment?.stop();
  });
  return fixture;
}

/** Expects a promise to reject, or a function to throw, with this code. Gives the error. */
export async function failsWith(code, action) {
  let result;
  try {
    result = await (typeof action === 'function' ? action() : action);
  } catch (error) {
    if (!(error instanceof LeaseholdError)) throw error;
    expect(error.code, error.message).to.equal(code);
    return error;
  }
  return expect.fail(`Expected ${code}, but got ${String(result)}`);
}

/** Stops the event loop, as a long computation or a pause would. */
export function blockFor(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

export async function aborted(signal) {
  if (!signal.aborted) await once(signal, 'abort');
  return signal.reason;
}

/** The sorted names of what `client.list` gives. */
export async function namesOf(locks) {
  const names = [];
  for await (const { name } of locks) names.push(name);
  return names.sort();
}
