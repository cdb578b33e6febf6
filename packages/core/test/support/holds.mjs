import { expect } from 'chai';

/** Takes a lock for a thread of its own, so that the caller does not re-enter. Gives the hold. */
export function holdApart(client, lock, options = {}) {
  return client.thread(async () => await lock.lock(options));
}

/** Whether a thread of its own gets the lock in one attempt. It lets go again. */
export function isFreeFor(client, lock) {
  return client.thread(async () => {
    if (!(await lock.tryLock())) return false;
    await lock.unlock();
    return true;
  });
}

/** Collects what is published on a channel. `heard()` gives all that was published before the call. */
export async function overhear(fixture, channel) {
  const subscriber = fixture.connect();
  const messages = [];
  subscriber.on('message', (_, message) => messages.push(message));
  await subscriber.subscribe(channel);
  return async function heard() {
    await subscriber.ping();
    return messages.splice(0);
  };
}

export async function expectEveryKeyToExpire(fixture) {
  for (const key of await fixture.keys())
    expect(await fixture.redis.pttl(key), key).to.not.equal(-1);
}
