// Reports what a fresh process has switched on at each step of one way to lock.
import hooks from 'node:async_hooks';
import { once } from 'node:events';
import { connect } from 'node:net';
import v8 from 'node:v8';

const { address, name, scenario, reentry } = JSON.parse(process.argv[2]);

const used = new Set();
function noteCalls(target, method, label) {
  const original = target[method];
  target[method] = function (...args) {
    used.add(label);
    return original.apply(this, args);
  };
}
noteCalls(hooks.AsyncLocalStorage.prototype, 'run', 'storage');
noteCalls(hooks.AsyncLocalStorage.prototype, 'enterWith', 'storage');
noteCalls(Object.getPrototypeOf(hooks.createHook({})), 'enable', 'async hook');
noteCalls(v8.promiseHooks, 'createHook', 'promise hook');

const { createClient } = await import('@leasehold/core');
const client = createClient({ redis: `redis://${address.host}:${address.port}`, reentry });
client.on('acquired', () => undefined).on('acquiring', () => undefined);
const lock = client.getLock(name);

/** Only while Node hooks promises does a continuation have one as its resource. */
async function arePromisesHooked() {
  await undefined;
  return hooks.executionAsyncResource() instanceof Promise;
}

/** Far more than it takes for the hooks to find that they are idle. */
async function letHooksStop() {
  for (let turn = 0; turn < 10_000; turn++) await new Promise(setImmediate);
}

const SCENARIOS = {
  async withLock() {
    const pair = client.getReadWriteLock(`${name}pair`);
    const group = client.getMultiLock(pair.writeLock(), client.getFairLock(`${name}fair`));
    for (const each of [lock, pair.readLock(), group, client.getRedLock(lock)]) {
      const nested = (hold) => each.withLock((inner) => inner.extend(1_000), { hold });
      await Promise.all([each.withLock(nested), each.withLock(nested)]);
    }
    await client.getLeaderElection(name).run(() => undefined);
    return [...used];
  },

  async bare() {
    const states = [];
    for (let round = 0; round < 2; round++) {
      await lock.lock();
      const socket = connect(address.port, address.host);
      await once(socket, 'connect');
      await letHooksStop();
      states.push(await arePromisesHooked());
      await lock.unlock();
      // The socket is still in use once the hold has gone.
      await new Promise(setImmediate);
      socket.write('PING\r\n');
      await once(socket, 'data');
      socket.destroy();
      await letHooksStop();
      states.push(await arePromisesHooked());
    }
    return states;
  },

  async failed() {
    const attempt = async () => await lock.tryLock();
    const granted = await lock.withLock(attempt);
    await lock.lock(NaN).catch(() => undefined);
    await letHooksStop();
    return { granted, isHooked: await arePromisesHooked() };
  },
};

process.send(await SCENARIOS[scenario]());
