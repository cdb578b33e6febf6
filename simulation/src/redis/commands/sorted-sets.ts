import { CommandError, NotModelled } from '../reply.js';
import { count, type Host, integer, pairs, reads, writes } from './command.js';

type Scored = [member: string, score: number];

function scoreOf(text: string): number {
  const score = Number(text.replace('inf', 'Infinity'));
  if (text === '' || Number.isNaN(score)) throw new CommandError('ERR value is not a valid float');
  return score;
}

function inOrder({ store }: Host, key: string): Scored[] {
  return [...(store.read(key, 'zset') ?? [])].sort(([a, x], [b, y]) => x - y || (a < b ? -1 : 1));
}

function within(host: Host, key: string, least: string, most: string): Scored[] {
  const [low, high] = [scoreOf(least.replace('(', '')), scoreOf(most.replace('(', ''))];
  return inOrder(host, key).filter(
    ([, score]) =>
      (least.startsWith('(') ? score > low : score >= low) &&
      (most.startsWith('(') ? score < high : score <= high),
  );
}

function listed(range: Scored[], options: string[]): string[] {
  if (options.at(-3)?.toLowerCase() === 'limit') {
    const [skipped, size] = options.slice(-2).map(integer) as [number, number];
    return listed(
      range.slice(skipped, size < 0 ? undefined : skipped + size),
      options.slice(0, -3),
    );
  }
  if (options.length === 0) return range.map(([member]) => member);
  if (options.join().toLowerCase() === 'withscores') return range.flat().map(String);
  throw new NotModelled(`a range with ${options.join(' ')}`);
}

function remove({ store }: Host, key: string, members: string[]): number {
  const scores = new Map(store.read(key, 'zset'));
  const removed = count(members, (member) => scores.delete(member));
  if (removed > 0) store.write(key, 'zset', scores);
  return removed;
}

export const sortedSetCommands = {
  zcard: reads(({ store }, key) => store.read(key, 'zset')?.size ?? 0),
  zscore: reads(
    ({ store }, key, member) => store.read(key, 'zset')?.get(member)?.toString() ?? null,
  ),

  zrange: reads((host, key, first, last, ...options) => {
    const all = inOrder(host, key);
    return listed(all.slice(integer(first), integer(last) + 1 || all.length), options);
  }),

  zrangebyscore: reads((host, key, least, most, ...options) =>
    listed(within(host, key, least, most), options),
  ),

  zadd: writes(({ store }, key, ...words) => {
    const flags = new Set<string | undefined>();
    while (/^(nx|xx|gt)$/i.test(words[0] ?? '')) flags.add(words.shift()?.toLowerCase());
    const given = pairs(words).map(([score, member]): Scored => [member, scoreOf(score)]);
    const scores = new Map(store.read(key, 'zset'));
    const { size } = scores;
    const changed = count(given, ([member, score]) => {
      const old = scores.get(member);
      if (flags.has(old === undefined ? 'xx' : 'nx') || old === score) return false;
      if (flags.has('gt') && old !== undefined && score < old) return false;
      scores.set(member, score);
      return true;
    });
    if (changed > 0) store.write(key, 'zset', scores);
    return scores.size - size;
  }),

  zrem: writes((host, key, ...members) => remove(host, key, members)),

  zremrangebyscore: writes((host, key, least, most) =>
    remove(host, key, listed(within(host, key, least, most), [])),
  ),
};
