import { RedisServer } from '@leasehold/testkit';
import { expect } from 'chai';
import { Random } from '../dist/random.js';
import { DATA_COMMANDS } from '../dist/redis/commands/index.js';
import { Database } from '../dist/redis/database.js';
import { Lua } from '../dist/redis/lua.js';
import { plain } from '../dist/redis/reply.js';
import { Store } from '../dist/redis/store.js';
import { argumentMakers, TTL_STEP } from './support/random-commands.mjs';

const THROUGH_LUA = 'local reply = redis.pcall(unpack(ARGV)) return { type(reply), reply }';

const SCRIPTS = [
  'return { 1, 2.9, -2.9, "text", true, false, { {} }, 7, nil, 8 }',
  'return { ok = "FINE" }',
  'return { err = "READONLY no" }',
  'return string.format("%d", 1800000000 * 1000000 + 123) .. string.format("%d", -2.5)',
  'return string.format("%d", -0.5) .. string.format("%d", "12")',
  'return 1800000000 * 1000000 + 123',
  'return tostring(1800000000000123)',
  'redis.call("set", "k", 1800000000000123) return redis.call("get", "k")',
  'return { string.byte(struct.pack(">I4I4", tonumber("ff00fe80", 16), 1), 1, -1) }',
  'redis.call("set", "k", "\\0\\255\\128") return { string.byte(redis.call("get", "k"), 1, -1) }',
  'return { pcall(error, "KEY_CONFLICT", 0) }',
  'local ok, e = pcall(redis.call, "incrby", "k", "x") return { ok, e.err or e }',
  'return (pcall(function() leak = 1 end))',
  'return (pcall(function() return absent end))',
  'return type(redis.pcall("get", {}).err)',
];

/** Only an error's code counts, since its wording differs between versions. */
function comparable(reply) {
  if (Array.isArray(reply)) return reply.map(comparable);
  if (reply instanceof Error) return comparable(reply.message);
  return typeof reply === 'string' ? reply.replace(/^(ERR|WRONGTYPE) .*/, '$1') : reply;
}

describe('the model of Redis', () => {
  let server, model, microseconds;

  before(async () => (server = await RedisServer.start()));
  after(() => server.stop());
  beforeEach(async () => {
    microseconds = 0;
    model = new Database(await Lua.load(), { store: new Store(() => microseconds) });
    await server.call('flushall');
  });

  async function onBoth(...words) {
    const real = await server.call(...words).catch((error) => error);
    return [comparable(plain(model.execute(words))), comparable(real)];
  }

  it('answers 5,000 random commands from Lua as a real server does', async () => {
    const random = new Random('commands');
    const makers = argumentMakers(random);
    expect(makers).to.have.all.keys(Object.keys(DATA_COMMANDS));
    for (let index = 0; index < 5_000; index++) {
      const [command, make] = random.pick(Object.entries(makers));
      const words = [command, ...make()];
      const answers = await onBoth('eval', THROUGH_LUA, '0', ...words);
      for (const answer of answers) {
        if (command === 'pttl' && answer[1] > 0) answer[1] = Math.ceil(answer[1] / TTL_STEP);
        if (command === 'hrandfield' && Array.isArray(answer[1])) answer[1].sort();
      }
      expect(answers[0], `command ${index}: ${words.join(' ')}`).to.deep.equal(answers[1]);
    }
  });

  it('runs Lua and converts its values as a real server does', async () => {
    for (const script of SCRIPTS) {
      const [modelled, real] = await onBoth('eval', script, '0');
      expect(modelled, script).to.deep.equal(real);
    }
  });

  it('keeps a key through the millisecond in which its TTL is 0', () => {
    model.execute(['set', 'k', 'v', 'px', '5']);
    microseconds = 5_999;
    expect(model.execute(['pttl', 'k'])).to.equal(0);
    microseconds = 6_000;
    expect(model.execute(['pttl', 'k'])).to.equal(-2);
  });

  it('lets no script swallow a command that it lacks', () => {
    const script = 'return pcall(redis.pcall, "lpush", "k", "v")';
    expect(() => model.execute(['eval', script, '0'])).to.throw('lacks LPUSH');
  });
});
