import { until } from '@leasehold/testkit';
import { CLIENTS } from '../support/clients.mjs';
import { lineKey, placesIn } from '../support/line.mjs';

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

// No worker thread makes up for a short lease.
export const UNCOVERED = { maxStall: 0 };

/** A client that has just had a brief turn, and now waits behind `held`. */
export async function contendAfterBriefTurn(
  fixture,
  factory,
  { name = fixture.name, driver = 'ioredis5', replicas } = {},
) {
  const { address, proxy } = await fixture.deployment.throughProxy();
  fixture.defer(() => proxy.stop());
  const redis = fixture.bring({}, address, CLIENTS[driver]);
  const [client, other] = [
    fixture.client({ redis, replicas, responseTimeout: 20_000 }),
    fixture.client(),
  ];
  fixture.defer(() => proxy.restore());
  const hold = (by) => take(by, by[factory](name), UNCOVERED);
  const line = lineKey({ name });
  const listens = async ({ id }) =>
    (await fixture.redis.pubsub('NUMSUB', `${line}:${id}`))[1] === 1;
  const placeOf = (waiter) =>
    until(async () => {
      const places = await placesIn({ redis: fixture.redis, name });
      return (await listens(waiter)) && places.find((it) => it.client === waiter.id);
    });

  // They take turns until one of the client's has been brief, which on a busy machine few are.
  let mine = await hold(client);
  return until(async () => {
    const theirs = hold(other);
    await placeOf(other);
    const released = mine.release();
    const held = await theirs;
    await released;
    const call = watched(hold(client));
    const { owner, lease } = await placeOf(client);
    // Without the line's header, no offer to outsiders is due in place of the grant.
    const release = () => fixture.redis.zremrangebyscore(line, 0, 0).then(() => held.release());
    if (lease === 30_000) return { client, proxy, release, call, name, owner };
    [mine] = await Promise.all([call, release()]);
  }, 30_000);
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
