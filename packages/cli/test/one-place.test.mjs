import { join } from 'node:path';
import { createClient } from '@leasehold/core';
import { RedisServer } from '@leasehold/testkit';
import { expect } from 'chai';
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { CLIENTS } from '../../core/test/support/clients.mjs';
import { locationOf } from '../dist/target.js';
import { expectFailure, useCli } from './support/cli.mjs';

const DBS = 4;
const LONG = 600_000;
const escape = encodeURIComponent;
const text = (least) =>
  fc.string({ unit: fc.constantFrom(...'ab:{} +%&?#@/,=é🔒'), minLength: least, maxLength: 5 });
const SETTING = fc.record({ db: fc.nat(DBS - 1), keyPrefix: text(0), password: text(1) });

describe('one setting, spelt in many ways', () => {
  const fixture = useCli();
  let server, socket, admin;
  before(async () => {
    server = await RedisServer.start(({ directory }) => [
      '--unixsocket',
      (socket = join(directory, 'redis.sock')),
    ]);
    admin = new Redis(server.url);
  });
  after(() => (admin?.disconnect(), server?.stop()));

  /** Each spelling takes the lock "name", and leaves it taken. */
  function spellingsOf({ db, keyPrefix, password }) {
    const { host, port } = server;
    const login = { username: 'ann', password };
    const base = `redis://ann:${escape(password)}@${host}:${port}`;
    const prefix = `keyPrefix=${escape(keyPrefix)}`;
    const inQuery = `username=ann&password=${escape(password)}&db=${db}&${prefix}`;
    const url = `${base}/${db}?${prefix}`;
    const shouted = `${base}?DB=${db}&KEYPREFIX=${escape(keyPrefix)}`;

    const library = (redis, more) => async () => {
      const client = createClient({
        redis: typeof redis === 'function' ? await redis() : redis,
        maxStall: 0,
        ...more,
      });
      await client
        .getLock('name')
        .lock(LONG)
        .finally(() => client.close());
    };
    const ioredis =
      (name, ...args) =>
      () => {
        const redis = new (CLIENTS[name].load().Redis)(...args);
        fixture.defer(() => redis.disconnect());
        return redis;
      };
    const nodeRedis = (name, options) => async () => {
      const redis = await CLIENTS[name].load().createClient(options).connect();
      fixture.defer(() => redis.destroy());
      return redis;
    };
    const command = (flags, env) => async () => {
      const args = ['run', 'name', ...flags, '--min-hold', String(LONG), '--', 'true'];
      expect(await fixture.start(args, env).ended).to.include({ code: 0, stderr: '' });
    };

    const [older, newer] = ['node-redis5-resp2', 'node-redis6'];
    const plain = { socket: { host, port }, ...login, database: db };
    const differs = db !== 0 || keyPrefix !== '';
    return {
      URL: [library(url)],
      query: [library(` ${host}:${port}?${inQuery}\n`)],
      capitals: [library(shouted.replace('redis', 'Valkey'))],
      socket: [library(`unix://${socket}?${inQuery}`)],
      object: [library({ host, port, ...login, db, keyPrefix })],
      'object of text': [
        library({
          HOST: ` ${host}`,
          port: `${port} `,
          ...login,
          db: ` ${db}`,
          keyprefix: keyPrefix,
        }),
      ],
      'object over URL': [library({ url: `${base}/${DBS}?keyPrefix=other`, db, keyPrefix })],
      'own option': [library(`${base}/${db}`, { keyPrefix })],
      'ioredis 5': [library(ioredis('ioredis5', url))],
      'ioredis 6': [library(ioredis('ioredis6', { host, port, ...login, db, keyPrefix }))],
      iovalkey: [library(ioredis('iovalkey', { host, port, ...login, db }), { keyPrefix })],
      'ioredis with capitals': [library(ioredis('ioredis5', shouted)), differs],
      'node-redis 5': [library(nodeRedis(older, { url: `${base}/${db}` }), { keyPrefix })],
      'node-redis 6': [library(nodeRedis(newer, { ...plain, keyPrefix }))],
      'node-redis with a query': [library(nodeRedis(older, { url })), keyPrefix !== ''],
      REDIS_URL: [command([], { REDIS_URL: shouted })],
      flags: [command(['--redis', `${base}/${db}`, `--prefix=${keyPrefix}`])],
    };
  }

  async function takeLocks() {
    const found = [];
    for (let db = 0; db <= DBS; db++) {
      await admin.select(db);
      for (const key of await admin.keys('*name')) found.push({ db, key });
    }
    await admin.flushall();
    return found;
  }

  for (const setting of fc.sample(SETTING, { seed: 19, numRuns: 8 })) {
    it(`finds one key in one db, or is refused: ${JSON.stringify(setting)}`, async () => {
      await admin.acl('SETUSER', 'ann', 'reset', 'on', `>${setting.password}`, '~*', '&*', '+@all');
      const place = { db: setting.db, key: `${setting.keyPrefix}name` };
      for (const [how, [lock, isRefused]] of Object.entries(spellingsOf(setting))) {
        const error = await lock().catch((thrown) => thrown);
        expect(error && (error.code ?? error), `${how}: ${error}`).to.equal(
          isRefused ? 'INVALID_ARGUMENT' : undefined,
        );
        expect(await takeLocks(), how).to.deep.equal(isRefused ? [] : [place]);
      }
    });
  }

  it('keeps the command out while an application with the same URL holds the lock', async () => {
    const redis = `${server.url}/1?keyPrefix=app:`;
    await fixture.client({ redis, keyPrefix: 'jobs:' }).getLock('backup').lock();
    const run = ['run', 'backup', '--prefix', 'jobs:', '--', 'true'];
    expectFailure(await fixture.start(run, { REDIS_URL: redis }).ended, 75, /backup/);
  });

  it("logs in to the sentinels with the URL's sentinelPassword", () => {
    const redis = 'redis://:primary@s1:26379?sentinelPassword=watch,redis://s2:26379';
    const { server, access } = locationOf({ redis, sentinel: 'main' });
    expect([access.password, server.access.password]).to.deep.equal(['primary', 'watch']);
  });

  it('exits 64 for a setting that it cannot read, and names it but no password', async () => {
    const url = server.url.replace('//', '//ann:hunter2@');
    for (const [flags, pattern] of [
      [[`${url}?database=2`], /REDIS_URL has "database"/],
      [[`${url}?connectTimeout=soon`], /REDIS_URL's connectTimeout must be/],
      [[`${url}?keyPrefix=app:`, '--prefix', 'app:'], /--prefix repeats/],
      [[`${url}/1,${url}/2`], /another db/],
      [[socket, '--sentinel', 'main'], /host and port/],
    ]) {
      const ended = await fixture.cli('list', '--redis', ...flags);
      expectFailure(ended, 64, pattern);
      expect(ended.stderr).not.to.include('hunter2');
    }
  });
});
