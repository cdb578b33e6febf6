import { NotModelled } from '../reply.js';
import { count, type Host, integer, pairs, reads, writes } from './command.js';

const hashAt = ({ store }: Host, key: string): ReadonlyMap<string, string> =>
  store.read(key, 'hash') ?? new Map();

export const hashCommands = {
  hget: reads((host, key, field) => hashAt(host, key).get(field) ?? null),
  hexists: reads((host, key, field) => Number(hashAt(host, key).has(field))),
  hlen: reads((host, key) => hashAt(host, key).size),
  hkeys: reads((host, key) => [...hashAt(host, key).keys()]),
  hgetall: reads((host, key) => [...hashAt(host, key)].flat()),

  hrandfield: reads((host, key, size, withValues) => {
    if (integer(size) < 0) throw new NotModelled('HRANDFIELD with repeats');
    const fields = [...hashAt(host, key)];
    const some = integer(size) < fields.length ? host.sample(fields, integer(size)) : fields;
    return withValues ? some.flat() : some.map(([field]) => field);
  }),

  hset: writes((host, key, ...words) => {
    const before = hashAt(host, key);
    const hash = new Map([...before, ...pairs(words)]);
    host.store.write(key, 'hash', hash);
    return hash.size - before.size;
  }),

  hdel: writes((host, key, ...fields) => {
    const hash = new Map(hashAt(host, key));
    const removed = count(fields, (field) => hash.delete(field));
    if (removed > 0) host.store.write(key, 'hash', hash);
    return removed;
  }),
};
