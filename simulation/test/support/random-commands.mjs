// Far apart and long, so that real time passing changes no answer but a TTL's last digits.
export const TTL_STEP = 1_000_000;

/** For each command on keys, a maker of its arguments. */
export function argumentMakers(random) {
  const one = (...choices) => random.pick(choices);
  const some = (make) => Array.from({ length: random.between(1, 3) }, make).flat();
  // Mostly a key of the right type.
  const key = (type) => (random.chance(0.9) ? type : one('string', 'hash', 'zset')) + one(1, 2);
  const anyKey = () => key(one('string', 'hash', 'zset'));
  const member = () => one('a', 'b', 'c', 'ab', '');
  const number = () => one('0', '1', '-1', '7', '1800000000000123');
  const score = () => one('0', '1', '2', '-3', '1800000000000123');
  const bound = () => one('-inf', '+inf', score(), `(${score()}`);
  const ttl = () => String(one(0, -1, 1, 2, 3, 4) * TTL_STEP);
  const rank = () => String(random.between(-4, 4));
  const maybe = (...words) => one([], words);
  return {
    exists: () => some(anyKey),
    del: () => some(anyKey),
    pttl: () => [anyKey()],
    pexpire: () => [anyKey(), one(ttl(), ttl(), '1.5')],
    persist: () => [anyKey()],
    get: () => [key('string')],
    set: () => [
      key('string'),
      one(number(), 'text', '01'),
      ...one([], ['nx'], ['xx']),
      ...one([], ['px', ttl()], ['keepttl']),
    ],
    incrby: () => [key('string'), one('1', '-2', '0', 'x')],
    decr: () => [key('string')],
    hget: () => [key('hash'), member()],
    hexists: () => [key('hash'), member()],
    hlen: () => [key('hash')],
    hkeys: () => [key('hash')],
    hgetall: () => [key('hash')],
    hrandfield: () => [key('hash'), '16', ...maybe('withvalues')],
    hset: () => [key('hash'), ...some(() => [member(), number()])],
    hdel: () => [key('hash'), ...some(member)],
    zcard: () => [key('zset')],
    zscore: () => [key('zset'), member()],
    zrange: () => [key('zset'), rank(), rank(), ...maybe('withscores')],
    zrangebyscore: () => [
      key('zset'),
      bound(),
      bound(),
      ...maybe('withscores'),
      ...one([], ['limit', one(0, 1, 2), one(-1, 1, 2)]),
    ],
    zadd: () => [
      key('zset'),
      ...one([], ['nx'], ['xx'], ['xx', 'gt']),
      ...some(() => [score(), member()]),
    ],
    zrem: () => [key('zset'), ...some(member)],
    zremrangebyscore: () => [key('zset'), bound(), bound()],
  };
}
