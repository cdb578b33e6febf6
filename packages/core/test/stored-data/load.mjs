// Each format's file has what its commit left in a real Redis, scene by scene: the `keys`, and what
// the caller was `told`. A time reads <now+5ms> or <now-5us>, and a binary member starts with "hex:".
import { readFileSync } from 'node:fs';

const WRITERS = {
  string: (value) => ['set', value],
  hash: (fields) => ['hset', ...Object.entries(fields).flat()],
  zset: (scores) => ['zadd', ...Object.entries(scores).flatMap((entry) => entry.toReversed())],
  set: (members) => ['sadd', ...members],
  list: (items) => ['rpush', ...items],
};

export function scenesOf(format) {
  return JSON.parse(readFileSync(new URL(`format-${format}.json`, import.meta.url))).scenes;
}

/** Writes a scene's keys. Whatever would run out does so `slack` ms later. Gives Redis's time. */
export async function load(redis, keys, slack = 0) {
  const [seconds, microseconds] = await redis.time();
  const now = seconds * 1_000 + Math.floor(microseconds / 1_000);
  const timeOf = (_, offset, unit) =>
    (now + (offset > 0 ? slack : 0)) * (unit === 'us' ? 1_000 : 1) + Number(offset);
  const spell = (text) =>
    text.startsWith('hex:')
      ? Buffer.from(text.slice('hex:'.length), 'hex')
      : text.replace(/<now([+-]\d+)(ms|us)>/g, timeOf);

  const transaction = redis.multi();
  for (const [key, { ttl, ...content }] of Object.entries(keys)) {
    const [[type, value]] = Object.entries(content);
    const [command, ...args] = WRITERS[type](value);
    transaction[command](key, ...args.map(spell));
    if (ttl !== undefined) transaction.pexpire(key, ttl + slack);
  }
  for (const [error] of await transaction.exec()) if (error) throw error;
  return now;
}
