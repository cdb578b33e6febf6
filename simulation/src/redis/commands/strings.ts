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
    const flags = new Set<string>();
    while (options.length > 0) {
      const option = options.shift()?.toLowerCase();
      if (option === 'px') ttl = integer(options.shift());
      else if (option === 'nx' || option === 'xx' || option === 'keepttl') flags.add(option);
      else throw new NotModelled(`SET ${option}`);
    }
    if (ttl <= 0) throw new CommandError("ERR invalid expire time in 'set' command");
    const old = store.entry(key);
    if (flags.has(old === undefined ? 'xx' : 'nx')) return null;
    const expiresAt = old !== undefined && flags.has('keepttl') ? old.expiresAt : store.now + ttl;
    store.put(key, { type: 'string', value, expiresAt });
    return OK;
  }),

  incrby: writes((host, key, change) => add(host, key, integer(change))),
  decr: writes((host, key) => add(host, key, -1)),
};
