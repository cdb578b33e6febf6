import { NotModelled } from '../reply.js';
import { count, integer, reads, writes } from './command.js';

export const keyCommands = {
  exists: reads(({ store }, ...keys) => count(keys, (key) => store.entry(key) !== undefined)),

  del: writes(({ store }, ...keys) =>
    count(keys, (key) => {
      if (store.entry(key) === undefined) return false;
      store.put(key, undefined);
      return true;
    }),
  ),

  pttl: reads(({ store }, key) => {
    const expiresAt = store.entry(key)?.expiresAt;
    if (expiresAt === undefined) return -2;
    return expiresAt === Infinity ? -1 : expiresAt - store.now;
  }),

  pexpire: writes(({ store }, key, time, ...options) => {
    if (options.length > 0) throw new NotModelled('the options of PEXPIRE');
    const ttl = integer(time);
    const entry = store.entry(key);
    if (entry === undefined) return 0;
    store.put(key, ttl > 0 ? { ...entry, expiresAt: store.now + ttl } : undefined);
    return 1;
  }),

  persist: writes(({ store }, key) => {
    const entry = store.entry(key);
    if (entry === undefined || entry.expiresAt === Infinity) return 0;
    store.put(key, { ...entry, expiresAt: Infinity });
    return 1;
  }),
};
