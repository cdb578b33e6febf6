import { until } from '@leasehold/testkit';

export const take = (client, lock, options = {}) => client.thread(() => lock.lock(options));

/** Sets `isSettled` on the promise, which counts as handled. */
export function watched(promise) {
  const settle = () => (promise.isSettled = true);
  promise.isSettled = false;
  promise.then(settle, settle);
  return promise;
}

/** Resolves once so many clients listen for their grant. */
export const untilListening = (fixture, count) =>
  until(
    async () =>
      (await fixture.channels()).filter((it) => /:[\da-f-]{36}$/.test(it)).length === count,
  );

/** Holds back what a proxied client sends from its next request that matches, subscriptions apart. */
export function holdBack(proxy, pattern, lane = 'requests') {
  return new Promise((resolve) => {
    proxy.onRequest = (text, link) => {
      if (link.isSubscriber || !pattern.test(text)) return;
      proxy.onRequest = undefined;
      link[lane].hold();
      resolve(link);
    };
  });
}

/** How often Redis has run scripts, and any command at all. */
export async function callsOn(fixture) {
  const stats = (await fixture.onPrimaries((redis) => redis.info('commandstats'))).join();
  const sum = (pattern) => [...stats.matchAll(pattern)].reduce((all, [, n]) => all + Number(n), 0);
  return { scripts: sum(/_eval(?:sha)?:calls=(\d+)/g), commands: sum(/:calls=(\d+)/g) };
}

export function jain(shares) {
  const sum = (values) => values.reduce((all, value) => all + value, 0);
  return sum(shares) ** 2 / shares.length / sum(shares.map((share) => share ** 2));
}
