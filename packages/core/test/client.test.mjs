import { inspect } from 'node:util';
import { createClient } from '@leasehold/core';
import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from './support/fixture.mjs';

describe('the client', () => {
  const fixture = useRedis();

  describe('events', () => {
    function record(client) {
      const log = [];
      for (const name of ['acquiring', 'acquired', 'notAcquired', 'released', 'lost']) {
        client.on(name, (event) => log.push({ event: name, ...event }));
      }
      return log;
    }

    it('tell the story of each outermost call', async () => {
      const client = fixture.client();
      const log = record(client);
      const lock = client.getLock(fixture.name);
      const { owner } = await lock.lock();
      await lock.withLock(() => client.thread(() => lock.tryLock()));
      await lock.unlock();
      await aborted((await lock.lock(500)).signal);
      expect(log.map(({ event, callId }) => `${event} ${callId}`).join(', ')).to.equal(
        'acquiring 1, acquired 1, acquiring 2, notAcquired 2, released 1, acquiring 3, acquired 3, lost 3',
      );
      expect(log[4]).to.include({ name: fixture.name, kind: 'lock', owner });
      expect(log[4].held).to.be.above(0);
      expect(log.at(-1).error.code).to.equal('LOCK_LOST');
    });

    it('report a renewal that fails', async () => {
      const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 1_800 });
      const failed = new Promise((resolve) => client.once('renewalFailed', resolve));
      const hold = await client.getLock(fixture.name).lock();
      proxy.goDown();
      expect((await failed).error.code).to.equal('REDIS_UNAVAILABLE');
      expect((await aborted(hold.signal)).cause.code).to.equal('REDIS_UNAVAILABLE');
    });

    it('contain listeners that throw or reject', async () => {
      const client = fixture.client();
      const errors = [];
      const fail = (message) => () => {
        throw new Error(message);
      };
      client.on('acquired', fail('thrown')).on('released', async () => fail('rejected')());
      client.on('error', fail('again')).on('error', (error) => errors.push(error.message));
      const log = record(client);
      expect(await client.getLock(fixture.name).withLock(() => 'done')).to.equal('done');
      await until(() => errors.length === 2);
      expect(errors).to.deep.equal(['thrown', 'rejected']);
      expect(log).to.have.length(3);
    });

    it('stop after off() and once()', async () => {
      const client = fixture.client();
      const calls = [];
      const removed = () => calls.push('removed');
      client
        .on('acquired', removed)
        .once('acquired', () => calls.push('once'))
        .off('acquired', removed);
      for (let i = 0; i < 2; i++) await client.getLock(fixture.name).withLock(() => undefined);
      expect(calls).to.deep.equal(['once']);
    });
  });

  describe('close', () => {
    it("keeps renewing and re-entering while holders drain, but takes no new thread's hold", async () => {
      const client = fixture.client({ watchdogTimeout: 1_200 });
      const lock = client.getLock(fixture.name);
      await lock.lock();
      const closed = client.close({ drain: 600_000 });
      const stranger = client.thread(() => client.getLock(`${fixture.name}new`).tryLock());
      await failsWith('CLIENT_CLOSED', stranger);
      expect(await fixture.client().getLock(fixture.name).tryLock(1_400)).to.equal(false);
      expect(await lock.withLock(() => 'nested')).to.equal('nested');
      await lock.unlock();
      await closed;
      expect(await fixture.keys()).to.deep.equal([]);
      await failsWith('CLIENT_CLOSED', lock.isLocked());
    });

    for (const release of [false, true]) {
      it(`aborts what remains after the drain, with release: ${release}`, async () => {
        const client = fixture.client();
        const hold = await client.getLock(fixture.name).lock();
        await Promise.all([client.close({ drain: 20, release }), client.close()]);
        expect(hold.signal.reason.cause.code).to.equal('CLIENT_CLOSED');
        await failsWith('LOCK_LOST', hold.release());
        expect(await fixture.redis.exists(fixture.name)).to.equal(release ? 0 : 1);
      });
    }

    it('undoes an acquire that was in flight', async () => {
      const client = fixture.client();
      await client.getLock(fixture.name).isLocked();
      const attempt = failsWith('CLIENT_CLOSED', client.getLock(fixture.name).lock());
      await client.close();
      await attempt;
      expect(await fixture.keys()).to.deep.equal([]);
    });

    it("leaves the user's connection as it found it", async () => {
      const redis = fixture.connect({ lazyConnect: true });
      const listeners = () => ['ready', 'end', 'error'].map((event) => redis.listenerCount(event));
      const before = { options: { ...redis.options }, listeners: listeners() };
      const client = fixture.client({ redis });
      await client.getLock(fixture.name).withLock(() => undefined);
      await client.close();
      expect(await redis.ping()).to.equal('PONG');
      expect({ options: redis.options, listeners: listeners() }).to.deep.equal(before);
    });
  });

  it('fails an endless wait if it has never connected, naming the address but not the password', async () => {
    const server = await RedisServer.start();
    await server.stop();
    const redis = `redis://me:hunter2@${server.host}:${server.port}`;
    const lock = fixture.client({ redis, responseTimeout: 300 }).getLock(fixture.name);
    for (const error of await Promise.all(
      [1, 2].map(() => failsWith('REDIS_UNAVAILABLE', lock.lock())),
    )) {
      expect(error.message).to.include(`${server.host}:${server.port}`);
      expect(inspect(error, { depth: 9 })).to.not.include('hunter2');
    }
  });

  it('shows no password when its objects are logged', async () => {
    await fixture.redis.acl('SETUSER', 'logged', 'on', '>hunter2', '~*', '&*', '+@all');
    const { host, port } = fixture.deployment.address;
    const client = fixture.client({
      redis: { host, port, username: 'logged', password: 'hunter2' },
    });
    const lock = client.getLock(fixture.name);
    const hold = await lock.lock();
    const shown = inspect([client, lock, hold, client.getTokenLock('t')], {
      depth: 20,
      showHidden: true,
    });
    expect(shown).to.include(hold.owner).and.not.include('hunter2');
  });

  describe('bad input', () => {
    const calls = [
      ['name', (client) => client.getLock('')],
      ['name', (client) => client.getLock(42)],
      ['name', (client) => client.getLock()],
      ['name', (client) => client.getLock('é'.repeat(32_769))],
      ['name', (client) => client.getTokenLock(null)],
      ['"fenecd"', (client) => client.getLock('a', { fenecd: true })],
      ['wait', (client) => client.getLock('a').tryLock(NaN)],
      ['wait', (client) => client.getLock('a').tryLock('100')],
      ['lease', (client) => client.getLock('a').tryLock(0, '100')],
      ['lease', (client) => client.getLock('a').tryLock(0, 5)],
      ['lease', (client) => client.getLock('a').lock(Infinity)],
      ['lease', (client) => client.getLock('a').lock({ lease: NaN })],
      ['unit', (client) => client.getLock('a').tryLock(1, 1, 'seconds')],
      ['unit', (client) => client.getLock('a').lock(1, 'toString')],
      ['options', (client) => client.getLock('a').lock(new AbortController().signal)],
      ['options', (client) => client.getLock('a').tryLock({ wait: 1 }, 100)],
      ['"ttl"', (client) => client.getLock('a').lock({ ttl: 100 })],
      ['signal', (client) => client.getLock('a').lock({ signal: new AbortController() })],
      ['fn', (client) => client.getLock('a').withLock()],
      ['options', (client) => client.getLock('a').withLock(() => 1, 100)],
      ['lease', (client) => client.getTokenLock('a').tryLock(0)],
      ['token', (client) => client.getTokenLock('a').tryLock(0, 100, { token: '' })],
      ['token', (client) => client.getTokenLock('a').unlock(null)],
      ['fn', (client) => client.thread('work')],
      ['event', (client) => client.on('aquired', () => undefined)],
      ['drain', (client) => client.close({ drain: '1s' })],
      ['"watchdog"', (_, redis) => createClient({ redis, watchdog: 1_000 })],
      ['watchdogTimeout', (_, redis) => createClient({ redis, watchdogTimeout: 30 })],
      ['responseTimeout', (_, redis) => createClient({ redis, responseTimeout: '1s' })],
      [
        'percent-encoded',
        (_, { options }) => createClient({ redis: `redis://127.0.0.1:${options.port}?pw@x` }),
      ],
      [
        'percent-encoded',
        (_, { options }) => createClient({ redis: `redis://127.0.0.1:${options.port}#pw@x` }),
      ],
      ['keyPrefix', (_, redis) => createClient({ redis, keyPrefix: 1 })],
      ['redis', (_, redis) => createClient({ redis: redis.options.port })],
      ['redis', (_, redis) => createClient({ redis: `http://127.0.0.1:${redis.options.port}` })],
      ['redis', (_, redis) => createClient({ redis: { port: redis.options.port, get() {} } })],
      [
        'redis',
        (_, redis) =>
          createClient({
            redis: new (class {
              port = redis.options.port;
            })(),
          }),
      ],
    ];
    for (const [argument, call] of calls) {
      it(`is named, and reaches no Redis: ${String(call)
        .replace(/^.*?=>\s*/s, '')
        .replace(/\s+/g, ' ')}`, async () => {
        const redis = fixture.connect({ lazyConnect: true });
        const error = await failsWith('INVALID_ARGUMENT', () =>
          call(fixture.client({ redis }), redis),
        );
        expect(error.message).to.include(argument);
        expect(redis.status).to.equal('wait');
      });
    }
  });
});
