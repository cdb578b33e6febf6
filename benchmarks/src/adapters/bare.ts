import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { type Open, RETRY_MS } from './adapter.js';
import { connect } from './connect.js';

const COMPARE_AND_DELETE = `
if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('del', KEYS[1])`;

type ScriptedRedis = Redis & { compareAndDelete(key: string, token: string): Promise<number> };

export const open: Open = (settings) => {
  const { lease } = settings;
  const redis = connect(settings) as ScriptedRedis;
  redis.defineCommand('compareAndDelete', { lua: COMPARE_AND_DELETE, numberOfKeys: 1 });
  return {
    async run(name, section) {
      const token = randomUUID();
      while ((await redis.set(name, token, 'PX', lease, 'NX')) === null) {
        await new Promise((retry) => setTimeout(retry, RETRY_MS));
      }
      await section();
      await redis.compareAndDelete(name, token);
    },
  };
};
