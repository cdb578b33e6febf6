import { createRequire } from 'node:module';
import { expect } from 'chai';
import fc from 'fast-check';
import { encodeBatch } from '../dist/protocol/operation.js';
import { Script } from '../dist/protocol/script.js';
import { useRedis } from './support/fixture.mjs';

const lua = (path) => createRequire(import.meta.url)(`../dist/primitives/${path}.lua.js`).default;

// Times are whole hours, so that two runs a moment apart round to the same data.
const HOUR = 3_600_000;
const hours = (milliseconds) => Math.round(milliseconds / HOUR) + 0;
const FELL_THROUGH = 'fell through';

describe('a shortcut in a script', () => {
  const fixture = useRedis();

  async function contentOf(key) {
    const { redis } = fixture;
    const ttl = await redis.pttl(key);
    const read = {
      none: () => undefined,
      string: () => redis.get(key),
      hash: () => redis.hgetall(key),
      zset: async () =>
        (await redis.zrangeBuffer(key, 0, -1, 'WITHSCORES')).map((entry, index) =>
          index % 2 ? hours(entry.toString() - Date.now()) : entry.toString('hex'),
        ),
    }[await redis.type(key)];
    return { value: await read(), ttl: ttl < 0 ? ttl : hours(ttl) };
  }

  /** Runs each request on the same data with and without the shortcut, and compares all effects. */
  async function expectSameEffects({ parts, shortcut, keys, setUps, requests }) {
    const { redis } = fixture;
    const subscriber = fixture.connect();
    const messages = [];
    subscriber.on('message', (_channel, message) => messages.push(message));
    await subscriber.subscribe('channel');

    async function effectsOf(source, setUp, [action, ...args]) {
      await redis.pipeline([['del', ...keys], ...setUp]).exec();
      const request = { operation: { action, keys, args } };
      const answer = await redis.eval(...encodeBatch(source, 'publish', [request]));
      await subscriber.ping();
      return {
        answer,
        messages: messages.splice(0),
        data: await Promise.all(keys.map(contentOf)),
      };
    }

    const general = new Script(...parts).textFor(0).source;
    const alone = `${shortcut}\nreturn { '${FELL_THROUGH}' }`;
    const nothing = `return { '${FELL_THROUGH}' }`;
    const answered = new Set();
    const property = fc.asyncProperty(setUps, requests, async (setUp, request) => {
      const effects = await effectsOf(alone, setUp, request);
      const fellThrough = effects.answer[0] === FELL_THROUGH;
      if (!fellThrough) answered.add(request[0]);
      expect(effects).to.deep.equal(
        await effectsOf(fellThrough ? nothing : general, setUp, request),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 400 });
    return [...answered];
  }

  it("answers as the lock's actions do, or changes nothing", async () => {
    const owner = fc.constantFrom('a:1', 'b:1');
    const lease = fc.constantFrom(HOUR, 2 * HOUR, 3 * HOUR);
    const held = fc.tuple(owner, fc.constantFrom(1, 2), fc.option(lease));
    const answered = await expectSameEffects({
      parts: [lua('shared/hash'), lua('mutex/mutex')],
      shortcut: lua('mutex/mutex-shortcut'),
      keys: ['lock'],
      setUps: fc.oneof(
        fc.constantFrom([], [['set', 'lock', 'data']], [['hset', 'lock', 'field', 'data']]),
        held.map(([holder, count, ttl]) => [
          ['hset', 'lock', holder, count],
          ttl ? ['pexpire', 'lock', ttl] : ['persist', 'lock'],
        ]),
      ),
      requests: fc.oneof(
        fc.tuple(fc.constant('acquire'), owner, lease),
        fc.tuple(fc.constant('release'), owner, fc.constant('channel')),
        fc.tuple(owner, lease).map(([holder, ttl]) => ['handOver', holder, 'channel', 'c:1', ttl]),
      ),
    });
    expect(answered).to.have.members(['acquire', 'release', 'handOver']);
  });

  it("answers as the expirable semaphore's actions do, or changes nothing", async () => {
    const id = fc.constantFrom('0a'.repeat(16), 'f0'.repeat(16), '0123456789abcdef'.repeat(2));
    const ids = fc.oneof(
      { arbitrary: id, weight: 4 },
      fc.constant('0a'.repeat(16) + 'b'.repeat(32)),
    );
    const counter = fc
      .option(fc.constantFrom('-1', '0', '1', '2', '5', '02', '2.0', 'data'))
      .map((free) => (free === null ? [] : [['set', 'free', free]]));
    const permit = fc
      .tuple(id, fc.constantFrom(-HOUR, HOUR, 2 * HOUR))
      .map(([held, left]) => ['zadd', 'held', Date.now() + left, Buffer.from(held, 'hex')]);
    const permits = fc.oneof(
      { arbitrary: fc.array(permit, { maxLength: 2 }), weight: 8 },
      fc.constant([['set', 'held', 'data']]),
    );
    const line = fc.constantFrom([], [], [['zadd', 'leasehold_line:free', 8, 'other']]);
    const turn = fc.constantFrom('', '0 client :free');
    const answered = await expectSameEffects({
      parts: [lua('shared/counter'), lua('shared/counter-line'), lua('permits/permits')],
      shortcut: lua('permits/permits-shortcut'),
      keys: ['free', 'held'],
      setUps: fc.tuple(counter, permits, line).map((commands) => commands.flat()),
      requests: fc.oneof(
        fc.tuple(fc.constant('acquire'), fc.constant('channel'), ids, fc.constant(3 * HOUR), turn),
        ids.map((given) => ['release', 'channel', given]),
      ),
    });
    expect(answered).to.have.members(['acquire', 'release']);
  });
});
