// It locks nothing, and counts in Redis the processes that open it in each setting.
import { Redis } from 'ioredis';

export const open = ({ redis }) => {
  const counted = new Redis(redis).incr(`opened:${redis.enableAutoPipelining}`);
  return { prepare: () => counted, run: async (name, section) => section() };
};
