// Ways for a holder to reach `call()`, which locks the same name. Each gives what `call` gives.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { callbackify, promisify } from 'node:util';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { Mutex } from 'async-mutex';
import Bluebird from 'bluebird';
import { transformSync } from 'esbuild';
import pLimit7 from 'p-limit7';
import pMap from 'p-map';
import PQueue from 'p-queue';
import pRetry4 from 'p-retry';
import pRetry6 from 'p-retry6';
import pTimeout from 'p-timeout';
import { defer, firstValueFrom } from 'rxjs';

const pause = () => new Promise(setImmediate);
const never = () => new Promise(() => undefined);

/** Runs `call` with a static of `Error` changed, as test runners and source-map tools do. */
const withErrorSetting = (key, value) => async (call) => {
  const before = Error[key];
  Error[key] = value;
  try {
    const result = await call();
    if (Error[key] !== value) throw new Error(`Error.${key} was not put back`);
    return result;
  } finally {
    Error[key] = before;
  }
};

/** The holder awaits the call, so it re-enters. */
export const AWAITED = {
  'a direct call': (call) => call(),
  async 'an await, after others'(call) {
    await sleep(1);
    await undefined;
    return await call();
  },
  async 'a returned promise'(call) {
    await pause();
    return call();
  },
  '500 async functions'(call) {
    async function descend(depth) {
      await undefined;
      return await (depth === 0 ? call() : descend(depth - 1));
    }
    return descend(500);
  },
  async 'a loop'(call) {
    for (let round = 0; round < 4; round++) await call();
    return await call();
  },
  async 'a catch block'(call) {
    try {
      await Promise.reject(new Error('failed'));
    } catch {
      return await call();
    }
  },
  '.then': (call) => pause().then(call),
  '.catch': (call) => Promise.reject(new Error('failed')).catch(call),
  async '.finally'(call) {
    let result;
    await pause().finally(async () => (result = await call()));
    return result;
  },
  'a chain behind the call': (call) =>
    call()
      .then((result) => result)
      .catch((error) => Promise.reject(error))
      .finally(pause),
  'Promise.all': async (call) => (await Promise.all([call(), call(), call()]))[2],
  'Promise.allSettled': async (call) => (await Promise.allSettled([call(), call()]))[1].value,
  'Promise.race': (call) => Promise.race([never(), call()]),
  'Promise.any': (call) => Promise.any([never(), call()]),
  'combinators within each other': async (call) =>
    (await Promise.all([Promise.race([Promise.any([call()])])]))[0],
  'a promise that is resolved with the call': (call) => new Promise((resolve) => resolve(call())),
  'a call that is given the resolve of a promise': (call) =>
    new Promise((resolve, reject) => call().then(resolve, reject)),
  async 'a call that is awaited only later'(call) {
    const pending = call();
    await sleep(20);
    return await pending;
  },
  async 'an async generator'(call) {
    async function* results() {
      yield await call();
      yield call();
    }
    let last;
    for await (const result of results()) last = result;
    return last;
  },
  async 'the body of a for await'(call) {
    for await (const job of [pause().then(() => call)]) return await job();
  },
  async 'a call after a thenable'(call) {
    await { then: (resolve) => setImmediate(resolve) };
    return await call();
  },
  async 'a call after a Bluebird promise'(call) {
    await Bluebird.delay(1);
    return await call();
  },
  async "the application's own AsyncLocalStorage"(call) {
    const requests = new AsyncLocalStorage();
    return await requests.run('request', call).finally(() => requests.disable());
  },
  'an AsyncResource': (call) => new AsyncResource('Job').runInAsyncScope(call),
  'an OpenTelemetry span': (call) =>
    new NodeTracerProvider()
      .getTracer('test')
      .startActiveSpan('span', (span) => call().finally(() => span.end())),
  'an Error.stackTraceLimit of 0': withErrorSetting('stackTraceLimit', 0),
  'an Error.prepareStackTrace': withErrorSetting('prepareStackTrace', () => 'mapped'),
};

function compiledToES2016() {
  const source = 'return async (call) => await call()';
  return new Function(transformSync(source, { target: 'es2016' }).code)();
}

/** The holder waits for the call, but no chain of promises shows it. */
export const HIDDEN = {
  'p-retry 4': (call) => pRetry4(call, { retries: 0 }),
  'p-retry 6': (call) => pRetry6(call, { retries: 0 }),
  'p-timeout': (call) => pTimeout(call(), { milliseconds: 50_000 }),
  'p-map': async (call) => (await pMap([1], () => call()))[0],
  'a p-queue of its own': (call) => new PQueue().add(() => call()),
  'async-mutex': (call) => new Mutex().runExclusive(call),
  'a p-limit of its own': (call) => pLimit7(1)(call),
  rxjs: (call) => firstValueFrom(defer(call)),
  'a Bluebird chain': (call) => Bluebird.resolve().then(call),
  'code compiled to ES2016': compiledToES2016(),
  'a callback': (call) => promisify(callbackify(async () => await call()))(),
  'a promise that is resolved by hand': (call) =>
    new Promise((resolve, reject) => {
      call().then(
        (result) => resolve(result),
        (error) => reject(error),
      );
    }),
  async 'a promise with a second handler'(call) {
    const pending = call();
    pending.catch(() => undefined);
    return await pending;
  },
};
