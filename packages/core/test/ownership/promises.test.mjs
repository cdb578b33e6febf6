import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { inspect, isDeepStrictEqual, types } from 'node:util';
import { runInNewContext } from 'node:vm';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

const failure = new Error('failed');
const soon = (value) => new Promise((resolve) => setImmediate(resolve, value));
const failSoon = () => new Promise((_, reject) => setImmediate(reject, failure));
const withoutAsyncIds = (text) => text.replace(/\s+/g, ' ').replace(/, \[?Symbol\(.*/, ' }');

class Tagged extends Promise {
  tag = 'tagged';
}

// Each makes something for the holder to await. It runs in the holder's own synchronous run.
const PROBES = {
  'a value': () => soon(7),
  'a rejection': failSoon,
  'a rejection that has already happened': () => Promise.reject(failure),
  'an async function that throws at once': async () => {
    throw failure;
  },
  'a chain': () =>
    failSoon()
      .then(() => 'skipped')
      .catch(({ message }) => soon(message))
      .then((message) => `${message}!`),
  '.finally': () => soon('kept').finally(() => soon('dropped')),
  '.finally that throws': () => soon('dropped').finally(failSoon),
  'Promise.all': () => Promise.all([soon(1), 2, Promise.resolve(3)]),
  'Promise.all with a rejection': () => Promise.all([soon(1), failSoon()]),
  'Promise.allSettled': () => Promise.allSettled([soon(1), failSoon()]),
  'Promise.race': () => Promise.race([soon('slow'), Promise.resolve('fast')]),
  'Promise.any': () => Promise.any([failSoon(), soon('second')]),
  'a thenable': () => ({ then: (resolve) => resolve(soon('inner')) }),
  'a thenable that throws': () => ({
    then() {
      throw failure;
    },
  }),
  'the calls of a thenable'() {
    let calls = 0;
    return { then: (resolve) => setImmediate(resolve, ++calls) };
  },
  'a subclass'() {
    const derived = Tagged.resolve(1).then((value) => value + 1);
    const facts = [derived.tag, derived instanceof Tagged, derived.constructor === Tagged];
    return derived.then((value) => [value, ...facts]);
  },
  'a promise of another realm': () => runInNewContext('Promise.resolve(1).then((n) => n + 1)'),
  'a promise with a then of its own'() {
    const promise = soon('native');
    const calls = [];
    promise.then = (...handlers) => {
      calls.push('own');
      return Promise.prototype.then.apply(promise, handlers);
    };
    return promise.then((value) => [value, calls, Object.keys(promise)]);
  },
  'a promise with properties'() {
    const promise = Object.assign(soon(1), { cancel: () => 'cancelled' });
    return [promise.cancel(), Object.keys(promise)];
  },
  'a frozen promise': () => Object.freeze(soon('frozen')),
  'a promise that is resolved with itself'() {
    const promise = soon().then(() => promise);
    return promise.catch(({ name }) => name);
  },
  'what a promise is'() {
    const promise = soon();
    const tag = Object.prototype.toString.call(promise);
    const inherited = [];
    for (const key in promise) inherited.push(key);
    return [promise instanceof Promise, types.isPromise(promise), tag, inherited];
  },
  'what .then gives': () => soon().then(() => 1) instanceof Promise,
  inspect: () => [Promise.resolve(4), soon()].map((each) => withoutAsyncIds(inspect(each))),
  async 'what a promise is once the holder has moved on'() {
    const promise = soon();
    await promise;
    return [
      promise.constructor === Promise,
      promise.then === Promise.prototype.then,
      Promise.resolve(promise) === promise,
      isDeepStrictEqual(Object.getPrototypeOf(promise), Promise.prototype),
    ];
  },
  'the order of handlers'() {
    const order = [];
    const promise = Promise.resolve();
    promise.then(() => order.push('a')).then(() => order.push('d'));
    queueMicrotask(() => order.push('b'));
    promise.then(() => order.push('c'));
    return soon(order);
  },
  async 'an async generator'() {
    async function* numbers() {
      yield soon(1);
      yield* [2, soon(3)];
    }
    const seen = [];
    for await (const each of numbers()) seen.push(each);
    return seen;
  },
};

describe("users' promises under a bare hold", () => {
  const t = useRedis();

  async function outcomeOf(probe, lock) {
    if (lock) await lock.lock();
    try {
      return { value: await probe() };
    } catch (error) {
      return { isTheFailure: error === failure };
    } finally {
      if (lock) await lock.unlock();
    }
  }

  for (const [what, probe] of Object.entries(PROBES)) {
    it(`behave as under none: ${what}`, async () => {
      const expected = await outcomeOf(probe);
      expect(expected).not.to.deep.equal({ isTheFailure: false });
      expect(await outcomeOf(probe, t.client().getLock(t.name))).to.deep.equal(expected);
    });
  }

  it("keep the application's stores across the holder's awaits", async () => {
    const lock = t.client().getLock(t.name);
    const requests = new AsyncLocalStorage();
    t.defer(() => requests.disable());
    const foreign = requests.run('another', soon);
    await requests.run('own', async () => {
      await lock.lock();
      for (const next of [() => foreign, soon, () => requests.run('inner', soon), () => 1]) {
        await next();
        expect(requests.getStore()).to.equal('own');
      }
      await lock.unlock();
    });
  });

  it("keep the holder in an error's async stack", async () => {
    const lock = t.client().getLock(t.name);
    async function failingStep() {
      await soon();
      throw new Error('failed');
    }
    async function lockingCaller() {
      await lock.lock();
      await failingStep();
    }
    expect(await lockingCaller().catch(({ stack }) => stack)).to.match(
      /failingStep[^]*async lockingCaller/,
    );
  });

  it('report each unhandled rejection once, with its own promise, and no other', async () => {
    const child = t.fork(new URL('support/rejections.mjs', import.meta.url));
    expect((await once(child, 'message'))[0]).to.have.members([
      'dropped',
      'dropped behind .then',
      'dropped async function',
      'the holder itself',
      'a dropped lock()',
    ]);
  });
});
