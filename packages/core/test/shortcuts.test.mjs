import { createRequire } from 'node:module';
import { expect } from 'chai';
import fc from 'fast-check';
import { encodeBatch } from '../dist/redis/protocol/operation.js';
import { Script } from '../dist/redis/protocol/script.js';
import { answersIn } from '../dist/redis/transport/batch.js';
import { useRedis } from './support/fixture.mjs';

const lua = (path) => createRequire(import.meta.url)(`../dist/primitives/${path}.lua.js`).default;

// Times are whole hours, so that two runs a moment apart round to the same data.
const HOUR = 3_600_000;
const hours = (milliseconds) => Math.round(milliseconds / HOUR) + 0;
const padded = (reply) => (reply === 0 ? [0, 0, 0, 0] : reply);
const FELL_THROUGH = 'fell through';
const GUARD = { receipt: 'receipt', isDeclared: true };

describe('a shortcut in a script', () => {
  const fixture = useRedis();

  async function contentOf(key) {
    const { redis } = fixture;
    const ttl = await redis.pttl(key);
    const read = {
      none: () => undefined,
      string: () => redis.get(key),
      hash: () => redis.call('hgetall', key),
      set: async () => (await redis.smembers(key)).sort(),
      zset: async () =>
        (await redis.zrangeBuffer(key, 0, -1, 'WITHSCORES')).map((entry, index) =>
          index % 2 ? hours(entry.toString() - Date.now()) : entry.toString('hex'),
        ),
    }[await redis.type(key)];
    return { value: await read(), ttl: ttl < 0 ? ttl : hours(ttl) };
  }

  /**
   * Runs each request on the same data with and without the shortcut, and compares all effects.
   * One that `isFirst` also meets receipts, and every way to publish.
   */
  async function expectSameEffects({ parts, shortcut, isFirst, keys, keysOf, setUps, requests }) {
    const { redis } = fixture;
    const subscriber = fixture.connect();
    const messages = [];
    for (const kind of ['message', 'smessage'])
      subscriber.on(kind, (channel, message) => messages.push([kind, channel, message]));
    await subscriber.subscribe('channel', 'lockChannel');
    // Redis 6.2 has no sharded channels.
    await subscriber.ssubscribe('channel').catch(() => undefined);

    async function effectsOf(source, setUp, [action, ...args], { command, isVoid }) {
      const voiding = isVoid ? [['set', GUARD.receipt, '0']] : [];
      await redis.pipeline([['del', GUARD.receipt, ...keys], ...setUp, ...voiding]).exec();
      const request = { operation: { action, keys: keysOf?.(action) ?? keys, args } };
      const guard = isFirst && !action.startsWith('release') ? GUARD : undefined;
      const call = encodeBatch(source, command, [request], false, guard);
      // An attempt's reply may leave out its trailing zeros.
      const answer = answersIn(await redis.eval(...call)).map((each) => padded(each));
      await subscriber.ping();
      return {
        answer,
        messages: messages.splice(0),
        data: await Promise.all(keys.map(contentOf)),
      };
    }

    const general = new Script(...parts).textFor(0).source;
    const alone = `local isAsked = false\n${shortcut.join('')}\nreturn { '${FELL_THROUGH}' }`;
    const nothing = `return { '${FELL_THROUGH}' }`;
    const answered = new Set();
    const ways = fc.record({
      command: isFirst
        ? fc.constantFrom('publish', 'spublish', 'auto', 'both')
        : fc.constant('publish'),
      isVoid: fc.constantFrom(false, false, false, true),
    });
    const property = fc.asyncProperty(setUps, requests, ways, async (setUp, request, way) => {
      const effects = await effectsOf(alone, setUp, request, way);
      const fellThrough = effects.answer[0] === FELL_THROUGH;
      if (!fellThrough) answered.add(request[0]);
      expect(effects).to.deep.equal(
        await effectsOf(fellThrough ? nothing : general, setUp, request, way),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 800 });
    return [...answered];
  }

  it("answers as the lock's actions do, or changes nothing", async () => {
    const owner = fc.constantFrom('a:1', 'b:1');
    const lease = fc.constantFrom(HOUR, 2 * HOUR, 3 * HOUR);
    const held = fc.tuple(owner, fc.constantFrom(1, 2), fc.option(lease));
    const answered = await expectSameEffects({
      parts: [lua('mutex/mutex')],
      shortcut: lua('mutex/mutex-shortcut'),
      isFirst: true,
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
      ),
    });
    expect(answered).to.have.members(['acquire', 'release']);
  });

  it("answers a run of requests as the lock's actions do", async () => {
    const { redis } = fixture;
    const keys = ['a', 'b', 'c', 'd'];
    const subscriber = fixture.connect();
    const messages = [];
    subscriber.on('pmessage', (_pattern, ...heard) => messages.push(heard));
    await subscriber.psubscribe('channel:*');

    async function effectsOf(script, setUp, requests) {
      await redis.pipeline([['del', ...keys], ...setUp]).exec();
      const answers = await redis.eval(
        ...encodeBatch(script.textFor(0).source, 'publish', requests),
      );
      await subscriber.ping();
      return {
        answers: answers.map((each) => (each < -1 ? hours(each) : each)),
        messages: messages.splice(0),
        data: await Promise.all(keys.map(contentOf)),
      };
    }

    const parts = [lua('mutex/mutex')];
    const [general, withRuns] = [
      new Script(...parts),
      new Script(...parts, lua('mutex/mutex-runs')),
    ];
    const key = fc.constantFrom(...keys);
    const owner = fc.constantFrom('a:1', 'a:1', 'b:1');
    const content = key.chain((each) =>
      fc.constantFrom(
        [['set', each, 'data']],
        [
          ['hset', each, 'a:1', 1],
          ['pexpire', each, 2 * HOUR],
        ],
      ),
    );
    const lease = fc.constantFrom(HOUR, HOUR, 3 * HOUR, 'no number');
    const acquire = fc
      .tuple(key, owner, lease)
      .map(([lock, ...args]) => ({ action: 'acquire', keys: [lock], args }));
    const release = fc
      .tuple(key, fc.oneof(owner, fc.constant('b:1 a:1')))
      .map(([lock, holder]) => ({
        action: 'release',
        keys: [lock],
        args: [holder, `channel:${lock}`],
      }));
    const run = fc.oneof(
      ...[acquire, release].map((each) => fc.array(each, { minLength: 1, maxLength: 4 })),
    );
    const property = fc.asyncProperty(
      fc.array(content, { maxLength: 2 }).map((commands) => commands.flat()),
      fc
        .array(run, { minLength: 1, maxLength: 3 })
        .map((runs) => runs.flat().map((operation) => ({ operation }))),
      async (...given) => {
        expect(await effectsOf(withRuns, ...given)).to.deep.equal(
          await effectsOf(general, ...given),
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 400 });
  });

  it("answers as the read-write lock's actions do, or changes nothing", async () => {
    const declared = ['lock', 'writeLease', 'line'];
    const timeout = (owner, level = 1) => `lock:${owner}:rwlock_timeout:${level}`;
    const owner = fc.constantFrom('a:1', 'a:1', 'b:1');
    const lease = fc.constantFrom(HOUR, 3 * HOUR);
    const lasting = (command) => [command, ['pexpire', command[1], 2 * HOUR]];
    const reading = (reader, count = 1, levels = [1]) => [
      ...lasting(['hset', 'lock', reader, count, 'mode', 'read']),
      ...levels.flatMap((level) => lasting(['set', timeout(reader, level), '1'])),
    ];
    const writing = (count) => lasting(['hset', 'lock', 'a:1:write', count, 'mode', 'write']);
    const holders = fc.oneof(
      fc.constant([]),
      fc.constantFrom(reading('a:1'), writing(1)),
      fc.constantFrom(
        reading('a:1', 1, []),
        reading('a:1', 2, [1, 2]),
        [...reading('a:1'), ...reading('b:1')],
        [...reading('a:1'), ...writing(1)],
        writing(2),
        [['hset', 'lock', 'mode', 'read'], ...reading('a:1')],
        lasting(['hset', 'lock', 'a:1', 1]),
        lasting(['hset', 'lock', 'a:1', 1, 'b:1', 1]),
        [['set', 'lock', 'data']],
      ),
    );
    const later = Date.now() + HOUR;
    const companions = [
      lasting(['hset', 'writeLease', 'a:1:write', later]),
      lasting(['zadd', 'line', 1, 'w w:1 1000000000 0 strict', -later, 'w']),
      lasting(['set', timeout('a:1'), '1']),
    ];
    const side = fc.constantFrom('read', 'write');
    const common = (which) => ['lock:', 'channel', 'lockChannel', which];
    const keep = fc.constantFrom([], [], [], [HOUR]);
    const answered = await expectSameEffects({
      parts: [lua('read-write-lock/readwrite-line')],
      shortcut: lua('read-write-lock/readwrite-shortcut'),
      isFirst: true,
      keys: [...declared, timeout('a:1'), timeout('a:1', 2), timeout('b:1')],
      keysOf: (action) => declared.slice(0, action.startsWith('release') ? 2 : 3),
      setUps: fc
        .tuple(holders, fc.subarray(companions, { maxLength: 2 }))
        .map(([held, others]) => [...held, ...others.flat()]),
      requests: fc.oneof(
        fc
          .tuple(owner, lease, side, fc.constantFrom('', ' yields'))
          .map(([who, ttl, which, more]) => {
            const standing = `c ${which === 'read' ? 1 : 1e9} 0 0 joins${more} strict waits`;
            return ['acquireInLine', 'line', 3, who, ttl, standing, ...common(which)];
          }),
        fc
          .tuple(owner, side, keep, fc.constantFrom(0, 0, 1))
          .map(([who, which, kept, isMember]) => {
            const action = which === 'read' ? 'releaseRead' : 'releaseInLine';
            return [action, 'line', 3, who, isMember, ...common(which), ...kept];
          }),
      ),
    });
    expect(answered).to.have.members(['acquireInLine', 'releaseRead', 'releaseInLine']);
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
    const line = fc.constantFrom([], [], [['zadd', 'line', 8, 'other id 1 0 loose']]);
    const words = fc.constantFrom('', ' waits', ' yields waits');
    const answered = await expectSameEffects({
      parts: [lua('permits/permits')],
      shortcut: lua('permits/permits-shortcut'),
      keys: ['free', 'held', 'line'],
      keysOf: () => ['free', 'held'],
      setUps: fc.tuple(counter, permits, line).map((commands) => commands.flat()),
      requests: fc.oneof(
        fc.tuple(ids, words).map(([given, more]) => {
          const standing = `c ${given.length / 32} 0 0${more}`;
          return ['acquireInLine', 'line', 3, given, 3 * HOUR, standing, 'channel'];
        }),
        fc
          .tuple(ids, fc.constantFrom(0, 0, 1))
          .map((given) => ['releaseInLine', 'line', 3, ...given, 'channel']),
      ),
    });
    expect(answered).to.have.members(['acquireInLine', 'releaseInLine']);
  });
});
