import { expect } from 'chai';
import { execute } from '../../dist/redis/drivers/memory/ioredis-mock.js';
import { useRedis } from '../support/fixture.mjs';
import { useMock } from './support/mock-fixture.mjs';

const OPENING = `
local call, key, other = redis.call, KEYS[1], KEYS[2]
local function refusal(...) return string.match(redis.pcall(...).err, 'WRONGTYPE') end
`;

const SCRIPTS = {
  'large numbers': `
    local large = tonumber('1798370540') * 1000000 + tonumber('107001')
    call('set', key, string.format('%d', large + 1))
    return { large, call('get', key), math.floor(large / 1000) * 7, math.floor(2000000.5) * 2000,
      tonumber('4294967297'), tonumber('ffffffff', 16), tonumber('x') or 'none', tonumber(false) or 'none' }`,
  'numbers as text': `
    call('hset', key, 'count', tonumber('3'))
    return { call('hget', key, 'count'), tostring(tonumber('7')), tostring(0.5), -2.5, 2.5,
      string.format('%s%%%d:%02x:%d', 'a', -1.5, 10, '12'), string.format('%d', -tonumber('0')) }`,
  'replies of every shape': `
    local list = {}
    for index = 1, 3 do list[index] = { index, {} } end
    return { list, false, true, '', ARGV[1], call('set', key, ''), call('get', key), call('type', key).ok }`,
  'bytes that are no text': `
    local member = struct.pack('>I4I4', 4294967295, 2147483776)
    call('zadd', key, 1, member, 2, ARGV[2])
    local members = call('zrange', key, 0, -1)
    return { #member, members[1] == member, members[2], string.byte(member, 1, 8) }`,
  'keys of another type': `
    call('set', key, 'text')
    call('hset', other, 'a', '1')
    return { refusal('hlen', key), refusal('hset', key, 'a', '1'), refusal('zscore', key, 'a'),
      refusal('sadd', key, 'a'), refusal('rpush', key, 'a'), refusal('get', other),
      refusal('incrby', other, 1), call('get', key), call('hgetall', other) }`,
  'options of SET': `
    call('set', key, 'a', 'px', 60000)
    return { call('pttl', key) > 50000, call('set', key, 'b', 'nx'), call('set', other, 'b', 'xx'), call('get', key) }`,
  hashes: `
    local before = { call('hrandfield', key, 3, 'withvalues'), call('hgetall', key), call('hget', key, 'a') }
    call('hset', key, 'a', '')
    return { before, call('hget', key, 'a'), call('hmget', key, 'b', 'a'), call('hscan', key, '0'),
      call('hrandfield', key, 3, 'withvalues'), call('hdel', key, 'a'), call('exists', key) }`,
  'sorted sets': `
    return { call('zadd', key, 'xx', 1, 'a'), call('zadd', key, 'nx', '1798370540107001', 'a', 5, 'b'),
      call('zadd', key, 'xx', 'gt', 4, 'b'), call('zscore', key, 'b'), call('zadd', key, 'gt', 'ch', 6, 'b'),
      call('zadd', key, 'lt', 9, 'b', 9, 'c'), call('zrange', key, 0, -1, 'withscores'),
      call('zcount', key, '(6', '+inf'), call('zremrangebyscore', key, '-inf', 9),
      call('zrem', key, 'a'), call('exists', key) }`,
  'lists and sets': `
    return { call('rpush', key, 'a', 'b'), call('lrange', key, 0, -1), call('lpop', key),
      call('lrem', key, 0, 'b'), call('exists', key), call('sadd', other, 'a'), call('pexpire', other, 60000),
      call('rename', other, key), call('pttl', key) > 0, call('srem', key, 'a'), call('exists', key, other) }`,
};

describe('Lua on ioredis-mock', () => {
  const [real, mock] = [useRedis(), useMock()];
  const onMock = (script, ...args) => execute(mock.redis, 'eval', [script, ...args]);

  for (const [title, script] of Object.entries(SCRIPTS)) {
    it(`treats ${title} as Redis does`, async () => {
      const keys = [`${real.name}a`, `${real.name}b`];
      const args = [OPENING + script, '2', ...keys, '"\\\n\0é🔒 %d]]', '\uffffab'];
      expect(await onMock(...args)).to.deep.equal(await real.redis.eval(...args));
    });
  }

  it('tells the time of Date', async () => {
    const before = Date.now();
    const [seconds, microseconds] = await onMock("return redis.call('time')", '0');
    expect(seconds * 1_000 + microseconds / 1_000).to.be.within(before, Date.now());
  });

  it('lets no key expire during a script', async () => {
    const { now } = Date;
    const script = `
      redis.call('set', 'a', '1', 'px', 1)
      for _ = 1, 200 do redis.call('get', 'a') end
      return redis.call('pttl', 'a')`;
    expect(await onMock(script, '0')).to.equal(1);
    expect(Date.now).to.equal(now);
  });

  it('rejects with an error that a script returns or meets', async () => {
    const messageOf = (script) => onMock(script, '0').catch(({ message }) => message);
    expect(await messageOf("return { err = 'NO such luck' }")).to.include('NO such luck');
    expect(await messageOf("return redis.call('nonsense')")).to.include('nonsense failed');
  });
});
