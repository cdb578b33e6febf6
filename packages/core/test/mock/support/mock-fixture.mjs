import { createClient } from '@leasehold/core';
import RedisMock from 'ioredis-mock';

let nameCount = 0;

/** As `useRedis`, on ioredis-mock. Each test has data of its own, which its clients share. */
export function useMock() {
  const opened = [];
  const fixture = {
    deployment: { address: {} },
    name: undefined,
    redis: undefined,

    connect(options) {
      const redis = new RedisMock({ host: fixture.name, ...options });
      opened.push({ close: () => redis.disconnect() });
      return redis;
    },

    client(options) {
      const client = createClient({ redis: fixture.redis, ...options });
      opened.push(client);
      return client;
    },

    keys: () => fixture.redis.keys('*'),
    channels: async () => fixture.redis.channels.eventNames(),
  };

  beforeEach(() => {
    fixture.name = `test-${++nameCount}.`;
    fixture.redis = fixture.connect();
  });
  afterEach(async () => {
    while (opened.length > 0) await opened.pop().close();
  });
  return fixture;
}
