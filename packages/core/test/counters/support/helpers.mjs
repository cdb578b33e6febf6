import { until } from '@leasehold/testkit';

/** Records a channel, as a Java client would hear it. Gives a function for the messages so far. */
export async function overhear(t, channel) {
  const messages = [];
  const subscriber = t.connect().on('message', (_, message) => messages.push(message));
  await subscriber.subscribe(channel);
  return async () => {
    // Its answer follows every message published before it.
    await subscriber.ping();
    return messages;
  };
}

/** Lets the requests of `call` reach Redis, and keeps the replies until `proxy.restore()`. */
export function withRepliesHeld(proxy, call) {
  for (const link of proxy.links) link.replies.hold();
  return call();
}

/** Makes `call` with the reply to `action` lost, so that ioredis sends the request again. */
export async function withReplyLost(proxy, action, call) {
  const dropped = proxy.dropReplyTo(new RegExp(`\\r\\n${action} \\d`));
  const [result] = await Promise.all([call(), dropped]);
  return result;
}

/**
 * Cuts the link under the next request for `action` before Redis sees it. Resolves with a function
 * that delivers that first copy late, as a slow network could.
 */
export function delayFirstCopy(t, proxy, action) {
  return new Promise((resolve) => {
    proxy.onRequest = (text, link) => {
      if (!text.includes(`\r\n${action} `)) return;
      proxy.onRequest = undefined;
      link.requests.hold();
      link.cut();
      // The chunk may hold other commands too.
      const command = text.split(/^\*\d+\r\n/m).find((each) => each.includes(`\r\n${action} `));
      const words = command.split('\r\n').filter((_, line) => line % 2 === 1);
      resolve(() => t.redis.call(...words));
    };
  });
}

/** Has Redis refuse to grow until the test ends. */
export async function fillRedis(t) {
  await t.redis.config('SET', 'maxmemory', '1');
  t.defer(() => t.redis.config('SET', 'maxmemory', '0'));
}

async function scriptCalls(t) {
  const stats = await t.redis.info('commandstats');
  return Number(/cmdstat_evalsha:calls=(\d+)/.exec(stats)?.[1] ?? 0);
}

/** Resolves once waiters have subscribed and their attempts have died down. */
export async function untilAsleep(t) {
  await t.untilSubscribed();
  let last;
  let quietLooks = 0;
  await until(async () => {
    const calls = await scriptCalls(t);
    quietLooks = calls === last ? quietLooks + 1 : 0;
    last = calls;
    return quietLooks >= 8;
  });
}

/** Rejects if a waiter would sleep on until its next routine look, which is 30 s away. */
export async function promptly(promise) {
  let settled = false;
  const watched = promise.finally(() => (settled = true));
  const [result] = await Promise.all([watched, until(() => settled, 10_000)]);
  return result;
}

/** Stores each sort of data that is not a counter under a key, and gives its dump. */
export async function* applicationData(t, key) {
  for (const [command, ...args] of [
    ['set', 'some text'],
    ['set', '1.5'],
    ['set', '007'],
    ['set', '12345678901234567890'],
    ['hset', 'field', '1'],
    ['rpush', '1'],
  ]) {
    await t.redis.del(key);
    await t.redis.call(command, key, ...args);
    yield await t.redis.dumpBuffer(key);
  }
}
