// Runs one scenario in a process that may lack what the proof of re-entry needs.
import { createRequire, syncBuiltinESMExports } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import v8 from 'node:v8';

const {
  address,
  name,
  scenario,
  promiseHooks,
  entry = '@leasehold/core',
} = JSON.parse(process.argv[2]);

const STUBS = {
  throwing() {
    throw new Error('v8.promiseHooks is not implemented');
  },
  silent: () => () => undefined,
};
if (promiseHooks !== undefined) {
  // Node's own AsyncLocalStorage uses the original object, so that one stays as it is.
  const stubs = Object.keys(v8.promiseHooks).map((key) => [key, STUBS[promiseHooks]]);
  v8.promiseHooks = Object.fromEntries(stubs);
  syncBuiltinESMExports();
}

const { createClient } = createRequire(import.meta.url)(entry);
const client = createClient({ redis: `redis://${address.host}:${address.port}` });
const lock = client.getLock(name);
const codeOf = (promise) => promise.then(() => 'granted').catch(({ code }) => code);
const attempt = (options) => codeOf(lock.withLock(() => undefined, { wait: 30, ...options }));

async function lookUnder(hold) {
  const unawaited = await new Promise((resolve) => {
    setImmediate(() => attempt().then((outcome) => resolve(outcome)));
  });
  return { nested: await attempt(), given: await attempt({ hold }), unawaited };
}

const SCENARIOS = {
  async reentry() {
    const withLock = await lock.withLock(lookUnder);
    const bare = await lookUnder(await lock.lock());
    return { withLock, bare };
  },

  /** The self-test then runs within the holder's own run. */
  async bareFirst() {
    await lock.lock();
    return await attempt();
  },

  async crowd() {
    let [count, refusals] = [0, 0];
    async function increment() {
      if (!(await lock.tryLock(30_000, 60_000))) throw new Error('The lock stayed busy');
      try {
        const seen = count;
        await sleep(1);
        count = seen + 1;
      } finally {
        await lock.unlock();
      }
    }
    async function careless() {
      try {
        if (await lock.tryLock()) throw new Error('It got in');
      } finally {
        if ((await codeOf(lock.unlock())) === 'LOCK_NOT_HELD') refusals++;
      }
    }
    async function stranger() {
      await undefined;
      if ((await codeOf(lock.unlock())) === 'LOCK_NOT_HELD') refusals++;
    }
    const [inside, leave] = [{}, {}];
    for (const gate of [inside, leave]) gate.opened = new Promise((open) => (gate.open = open));
    async function first() {
      await lock.tryLock();
      inside.open();
      await leave.opened;
      await lock.unlock();
    }
    // Each starts from a timer, as requests start from events of their own.
    const request = (handler) => new Promise((resolve) => setTimeout(() => resolve(handler())));
    const holder = request(first);
    await inside.opened;
    const crowd = Array.from({ length: 20 }, () => request(increment));
    await Promise.all([request(careless), request(stranger)]);
    leave.open();
    await Promise.all([holder, ...crowd]);
    return { count, refusals, isLocked: await lock.isLocked() };
  },

  /** Two callers that one synchronous run starts must not share a hold. */
  async siblings() {
    const story = [];
    async function visit(who) {
      await lock.lock();
      story.push(`${who} enters`);
      await sleep(10);
      story.push(`${who} leaves`);
      await lock.unlock();
    }
    await Promise.all([visit('a'), visit('b')]);
    return { story, isLocked: await lock.isLocked() };
  },

  /** A walk up this chain of awaits never comes to an end. */
  async cycle() {
    const outcomes = [];
    function startCycle() {
      return new Promise((resolve) => {
        const itself = (async () => {
          await undefined;
          await Promise.all([attempt().then((outcome) => resolve(outcome)), itself]);
        })();
      });
    }
    outcomes.push(await lock.withLock(startCycle));
    await lock.lock();
    outcomes.push(await startCycle());
    await lock.unlock();
    return outcomes;
  },
};

process.send(await SCENARIOS[scenario]());
