// Runs one scenario that loads the library twice or collects garbage, and so needs its own process.
import { createRequire } from 'node:module';
import { setImmediate as nextTurn } from 'node:timers/promises';

const { address, name, scenario } = JSON.parse(process.argv[2]);
const require = createRequire(import.meta.url);

/** Unless `isSameVersion`, it finds no earlier copy of its version to hand its work to. */
function loadCopy(isSameVersion = false) {
  for (const key of isSameVersion ? [] : Object.getOwnPropertySymbols(globalThis)) {
    if (key.description.startsWith('leasehold@')) delete globalThis[key];
  }
  for (const path of Object.keys(require.cache)) delete require.cache[path];
  return require('@leasehold/core');
}
const lockOf = ({ createClient }, key) =>
  createClient({ redis: `redis://${address.host}:${address.port}` }).getLock(key);
const outcomeOf = (promise) => promise.then(() => 'done').catch(({ code }) => code);

/** Calls a method that one copy has decorated, and in which the other looks for the hold. */
function underLocked(decorating, looking, lock) {
  const method = decorating.Locked(() => lock)(async () => looking.Locked.hold().name, {
    kind: 'method',
  });
  return method();
}

const SCENARIOS = {
  async twins() {
    const copies = [loadCopy(), loadCopy(true)];
    const [first, second] = copies.map((copy, index) => lockOf(copy, `${name}${index}`));
    const client = copies[1].createClient({ redis: `redis://${address.host}:${address.port}` });
    await first.lock();
    await second.lock();
    const again = [await first.tryLock(), await second.tryLock()];
    for (const lock of [first, second, first, second]) await lock.unlock();
    return {
      areTwo: copies[0].createClient !== copies[1].createClient,
      again,
      inGroup: await client.getMultiLock(first, second).withLock(() => first.isLocked()),
      underLocked: await underLocked(copies[1], copies[0], first),
    };
  },

  async strangers() {
    const copies = [loadCopy(), loadCopy()];
    const lock = lockOf(copies[0], name);
    const error = await lock.unlock().catch((thrown) => thrown);
    const { LeaseholdError } = copies[1];
    class Own extends LeaseholdError {}
    return {
      isKnown: [error, new Own('LOCK_LOST', ''), new Error(), null].map(
        (it) => it instanceof LeaseholdError,
      ),
      isOwn: [error, new Own('LOCK_LOST', '')].map((it) => it instanceof Own),
      underLocked: [
        await underLocked(copies[0], copies[1], lock),
        await underLocked(copies[1], copies[0], lock),
      ],
    };
  },

  async copies() {
    const copies = [loadCopy(), loadCopy()];
    const locks = copies.map((copy, index) => lockOf(copy, `${name}${index}`));
    const reenter = (lock, hold) => outcomeOf(lock.withLock(() => undefined, { wait: 0, hold }));
    async function nest(outer, inner) {
      await outer.lock();
      const underWithLock = await inner.withLock(() => reenter(outer));
      const hold = await inner.lock();
      // While one function has a bare hold of each copy, only one copy sees what it awaits.
      const innerAgain = await reenter(inner, hold);
      const innerUnlock = await outcomeOf(inner.unlock());
      const outerAgain = await reenter(outer);
      const outerUnlock = await outcomeOf(outer.unlock());
      const isLocked = (await outer.isLocked()) || (await inner.isLocked());
      return { underWithLock, innerAgain, innerUnlock, outerAgain, outerUnlock, isLocked };
    }
    return {
      areTwo: copies[0].createClient !== copies[1].createClient,
      rounds: [await nest(locks[0], locks[1]), await nest(locks[1], locks[0])],
    };
  },

  /** A queue that is a chain of promises, whose first link stays in use as a `ready` promise does. */
  async queue() {
    const lock = lockOf(loadCopy(), name);
    const links = [];
    let tail = (globalThis.ready = Promise.resolve());
    for (let job = 0; job < 2_000; job++) {
      const done = lock.lock().then((hold) => hold.release());
      tail = tail.then(() => done);
      links.push(new WeakRef(tail));
      await tail;
    }
    // A WeakRef keeps its target until the turn in which it was made or read has ended.
    await nextTurn();
    globalThis.gc();
    // The latest 1,024 links are strong, for speed.
    return links.slice(0, -1_024).filter((link) => link.deref() !== undefined).length;
  },
};

process.send(await SCENARIOS[scenario]());
