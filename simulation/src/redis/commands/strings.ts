import { CommandError, NotModelled, OK } from '../reply.js';
import { type Host, integer, reads, writes } from './command.js';

function add({ store }: Host, key: string, change: number): number {
  const sum = integer(store.read(key, 'string') ?? '0') + change;
  store.write(key, 'string', String(sum));
  return sum;
}

export const stringCommands = {
  get: reads(({ store }, key) => store.read(key, 'string') ?? null),

  set: writes(({ store }, key, value, ...options) => {
    let ttl = Infinity;
    let mustBeNew = false;
    while (options.length > 0) {
      const option = options.shift()?.toLowerCase();
      if (option === 'px') ttl = integer(options.shift());
      else if (option === 'nx') mustBeNew = true;
      else throw new NotModelled(`SET ${option}`);
    }
    if (ttl <= 0) throw new CommandError("ERR invalid expire time in 'set' command");
    if (mustBeNew && store.entry(key) !== undefined) return null;
    store.put(key, { type: 'string', value, expiresAt: store.now + ttl });
    return OK;
  }),

  incrby: writes((host, key, change) => add(host, key, integer(change))),
  decr: writes((host, key) => add(host, key, -1)),
};
