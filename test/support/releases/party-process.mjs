// Does what a `Party` asks, with the release whose entry is its first argument.
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo } from '@leasehold/testkit';
import { makeLaggable } from './lag.mjs';
import { PRIMITIVES } from './primitives.mjs';
import { makeTimersStoppable } from './stoppable-timers.mjs';

// Longer than a turn's requests, so that shares count time and not which release is the quicker.
const HOLD = 1;

const [entry, addresses, options] = process.argv.slice(2);
const timers = makeTimersStoppable();
const lag = makeLaggable();
const { createClient } = createRequire(import.meta.url)(entry);

// A busy machine must not look like an outage.
const clients = JSON.parse(addresses).map((address) =>
  createClient({ redis: connectTo(address), responseTimeout: 30_000, ...JSON.parse(options) }),
);
const [client] = clients;
const grants = new Map();
const waits = new Set();

const primitive = (kind, name) => PRIMITIVES[kind](client, name, clients);

const orders = {
  /** Waits without limit, and gives what is known of the grant. */
  async take(kind, name) {
    waits.add(name);
    const grant = await client.thread(() => primitive(kind, name).take());
    waits.delete(name);
    grants.set(name, grant);
    return { owner: grant.owner, token: grant.token };
  },

  handOff: (name, ms) => grants.get(name).handOff(ms),

  async claim(kind, name, ticket) {
    grants.set(name, await client.thread(() => primitive(kind, name).take({ ticket })));
  },

  release: (name) => grants.get(name).release(),

  /**
   * Takes turns in `tasks` loops, each adding one to a counter by reading and writing it, until that
   * reaches `total`. Nothing counts until both parties have had a turn. Gives its share.
   */
  async compete(kind, name, tasks, total, lagInMs) {
    lag.ms = lagInMs;
    const redis = connectTo(JSON.parse(addresses)[0]);
    const [parties, counter] = [`{${name}}:parties`, `{${name}}:count`];
    let [share, count, hasBegun] = [0, 0, false];
    async function turn() {
      const grant = await primitive(kind, name).take({ lease: undefined });
      hasBegun ||= (await redis.sadd(parties, process.pid).then(() => redis.scard(parties))) === 2;
      count = Number(await redis.get(counter));
      await sleep(HOLD);
      if (hasBegun && count < total) share += await redis.set(counter, count + 1).then(() => 1);
      await grant.release();
      await lag.pass();
    }
    const loop = async () => {
      while (count < total) await client.thread(turn);
    };
    await Promise.all(Array.from({ length: tasks }, loop)).finally(() => {
      lag.ms = 0;
      redis.disconnect();
    });
    return share;
  },

  /** Tries once, and keeps nothing. */
  canTake: (kind, name) => client.thread(() => primitive(kind, name).canTake()),

  /** Calls a method of what one of the client's factories gives. */
  call: (factory, name, method, ...args) => client[factory](name)[method](...args),

  /** Whether a `take` still waits once all that Redis has sent so far has had its effect. */
  async isWaiting(name) {
    // A subscription's confirmation brings on one more try, which may be followed by its undoing.
    for (let trip = 0; trip < 3; trip++) {
      await Promise.all(clients.map((each) => each.getLock(`{${name}}:probe`).isLocked()));
    }
    return waits.has(name);
  },

  setTimersStopped(stopped) {
    timers.stopped = stopped;
  },

  inspect: (name) => client.inspect(name),

  async list(pattern) {
    const found = [];
    for await (const info of client.list(pattern)) found.push(info);
    return found;
  },
};

process.on('disconnect', () => process.exit());
process.on('message', async ({ id, order, args }) => {
  try {
    process.send({ id, result: await orders[order](...args) });
  } catch (error) {
    process.send({ id, error: error.stack });
  }
});
