import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { connectTo, until } from '@leasehold/testkit';
import { expect } from 'chai';
import * as ioredis6 from 'ioredis6';
import { failsWith, namesOf, useRedis } from './support/fixture.mjs';
import { addAbsentWaiter } from './support/line.mjs';

const HERE = { host: hostname(), pid: process.pid };
const LEASE = 60_000;

/** Starts a wait that the client's close will end. */
function leaveWaiting(lock) {
  lock.withLock(() => undefined).catch(() => undefined);
}

function untilInspected(client, name, condition) {
  return until(async () => {
    const info = await client.inspect(name);
    return condition(info) && info;
  });
}

for (const topology of ['single', 'cluster']) {
  describe(`inspection on ${topology}`, () => {
    const fixture = useRedis(topology);

    it('gives the owner, its process, its count, the lease and the waiting clients', async () => {
      const { name } = fixture;
      const client = fixture.client();
      const hold = await client.getLock(name).lock(LEASE);
      await client.getLock(name).lock(LEASE);
      for (let count = 0; count < 3; count++) leaveWaiting(fixture.client().getLock(name));

      const { ttl, ...info } = await untilInspected(
        fixture.client(),
        name,
        ({ owners, waiters }) =>
          waiters.subscribers === 3 && owners[0].since && waiters.processes.length === 3,
      );
      expect(ttl).to.be.within(1, LEASE);
      expect(info).to.deep.equal({
        name,
        kind: 'lock',
        isLocked: true,
        fencingToken: null,
        owners: [
          {
            id: hold.owner,
            clientId: client.id,
            process: HERE,
            mode: 'exclusive',
            holdCount: 2,
            released: false,
            handedOff: false,
            since: info.owners[0].since,
            note: null,
          },
        ],
        waiters: { subscribers: 3, queued: [], processes: info.waiters.processes },
      });
      expect(await fixture.redis.hkeys(name)).to.deep.equal([hold.owner]);
    });

    it('lists every lock once, whatever its name, and none of the other data', async () => {
      const keyPrefix = `${fixture.name}[a]*?\\:`;
      const client = fixture.client({ keyPrefix });
      const names = ['a{b', 'a}b', '{tag}x', 'two\nlines', 'замок'];
      for (let count = 0; count < 30; count++) names.push(`order:${count}`);
      await Promise.all(names.map((name) => client.getLock(name).lock(LEASE)));
      const tokens = ['token', 'to}ken', '{to}ken'];
      for (const name of tokens) await client.getTokenLock(name).lock(LEASE);
      await fixture.client().getLock(`${fixture.name}abc:matches an unescaped prefix`).lock(LEASE);

      const { redis } = fixture;
      const hashes = {
        session: { user: 'ann' },
        counts: { 'page:1': 4 },
        views: { [`${randomUUID()}:views`]: 4 },
        setting: { mode: 'read' },
        mixed: { [`${randomUUID()}:1`]: 1, note: 'x' },
        large: Object.fromEntries(Array.from({ length: 1500 }, (_, at) => [`k:${at}`, at])),
      };
      for (const [name, fields] of Object.entries(hashes)) {
        await redis.hset(keyPrefix + name, fields);
        await redis.pexpire(keyPrefix + name, LEASE);
      }
      await redis.hset(`${keyPrefix}lasting`, `${randomUUID()}:1`, 1);
      await redis.set(`${keyPrefix}cache`, 'x', 'PX', LEASE);
      await redis.rpush(`${keyPrefix}jobs`, 'x');

      expect(await namesOf(client.list())).to.deep.equal([...names, ...tokens].sort());
      expect(await namesOf(client.list('order:[12]'))).to.deep.equal(['order:1', 'order:2']);
      expect(await namesOf(client.list('tok*'))).to.deep.equal(['token']);
      for (const name of [...Object.keys(hashes), 'lasting', 'cache', 'jobs'])
        await failsWith('KEY_CONFLICT', client.inspect(name));
    });

    it('works through ioredis 6, and with numbers as strings', async () => {
      const { name, deployment } = fixture;
      const redis = connectTo(deployment.address, { stringNumbers: true }, ioredis6);
      fixture.defer(() => redis.disconnect());
      const client = fixture.client({ redis });
      const token = await fixture.client().getFencedLock(name).lockAndGetToken(LEASE);
      leaveWaiting(fixture.client().getLock(name));
      expect(await namesOf(client.list(`${name}*`))).to.deep.equal([name]);
      const info = await untilInspected(client, name, ({ waiters }) => waiters.subscribers === 1);
      expect(info.fencingToken).to.equal(token);
      expect(info.ttl).to.be.within(1, LEASE);
    });
  });
}

describe('inspection', () => {
  const fixture = useRedis();

  async function clientAs(...rules) {
    const username = `user-${fixture.name}`;
    await fixture.redis.acl('SETUSER', username, 'on', '>secret', '&*', '+@all', ...rules);
    const { host, port } = fixture.deployment.address;
    return fixture.client({ redis: { host, port, username, password: 'secret' } });
  }

  it('describes a free name', async () => {
    expect(await fixture.client().inspect(fixture.name)).to.deep.equal({
      name: fixture.name,
      kind: null,
      isLocked: false,
      ttl: -2,
      fencingToken: null,
      owners: [],
      waiters: { subscribers: 0, queued: [], processes: [] },
    });
  });

  it("shows Java's lock, and says that its process is unknown", async () => {
    const { name, redis } = fixture;
    const clientId = randomUUID();
    await redis.multi().hset(name, `${clientId}:-77`, 3).pexpire(name, LEASE).exec();
    const { owners } = await fixture.client().inspect(name);
    expect(owners).to.have.length(1);
    expect(owners[0]).to.include({ id: `${clientId}:-77`, clientId, holdCount: 3, process: null });
  });

  it('shows a token lock without its token, and not what replaced it', async () => {
    const { name } = fixture;
    const client = fixture.client();
    const token = await client.getTokenLock(name).lock(LEASE);
    const info = await client.inspect(name);
    expect(info.kind).to.equal('token');
    expect(info.owners[0]).to.deep.include({ process: HERE, mode: 'exclusive' });
    expect(JSON.stringify(info)).not.to.include(token);

    await fixture.redis.set(name, 'cached', 'PX', LEASE * 2);
    await failsWith('KEY_CONFLICT', client.inspect(name));
    expect(await namesOf(client.list(name))).to.deep.equal([]);
  });

  it('shows a lock that only minHold keeps', async () => {
    const client = fixture.client();
    const ownerOf = (lock) => lock.withLock((hold) => hold.owner, { minHold: LEASE });
    const locks = {
      exclusive: client.getLock(`${fixture.name}a`),
      read: client.getReadWriteLock(`${fixture.name}b`).readLock(),
      write: client.getReadWriteLock(`${fixture.name}c`).writeLock(),
    };
    for (const [mode, lock] of Object.entries(locks)) {
      const id = await ownerOf(lock);
      expect((await client.inspect(lock.name)).owners[0]).to.include({ id, mode, released: true });
    }
  });

  it("gives a fair lock's live waiters in order", async () => {
    const { name } = fixture;
    const client = fixture.client();
    await client.getFairLock(name).lock(LEASE);
    const waiters = [fixture.client(), fixture.client(), fixture.client()];
    for (const [ahead, waiter] of waiters.entries()) {
      leaveWaiting(waiter.getFairLock(name));
      await untilInspected(client, name, (info) => info.waiters.queued.length > ahead);
    }
    await addAbsentWaiter(fixture, { life: -1 });

    const info = await client.inspect(name);
    expect(info.kind).to.equal('fair');
    expect(info.waiters.queued.map(({ clientId, process }) => [clientId, process])).to.deep.equal(
      waiters.map(({ id }) => [id, HERE]),
    );
  });

  it('gives the readers that still count, and the writer that waits', async () => {
    const { name } = fixture;
    const [first, second, writer] = [fixture.client(), fixture.client(), fixture.client()];
    await first.getReadWriteLock(name).readLock().lock(LEASE);
    await second.getReadWriteLock(name).readLock().lock(LEASE);
    leaveWaiting(writer.getReadWriteLock(name).writeLock());
    await untilInspected(first, name, ({ waiters }) => waiters.subscribers === 1);
    await fixture.redis.hset(name, `${randomUUID()}:1`, 1);

    const { kind, owners, waiters } = await first.inspect(name);
    expect(kind).to.equal('read-write');
    expect(owners.map(({ clientId, mode }) => `${clientId} ${mode}`)).to.have.members([
      `${first.id} read`,
      `${second.id} read`,
    ]);
    expect(waiters.queued.map(({ clientId }) => clientId)).to.deep.equal([writer.id]);
  });

  it("finds the process behind a user's connection, for short holds too, until it closes", async () => {
    const { name } = fixture;
    const redis = fixture.connect({ connectionName: 'mine' });
    const [named, own] = [fixture.client(), fixture.client({ redis, keyPrefix: 'app:' })];
    const recordsOf = ({ id }) => redis.hkeys(`leasehold_holds:{${id}}`);
    const lock = own.getLock(name);
    // Holds that overlap, so that there always is one, and none lasts.
    const turn = (client, suffix) => client.thread(() => client.getLock(name + suffix).lock(LEASE));
    let [holds, count] = [[], 0];
    await until(async () => {
      const next = await Promise.all([named, own].map((client) => turn(client, count++)));
      await Promise.all(holds.map((hold) => hold.release()));
      holds = next;
      return (await recordsOf(own)).length > 0;
    });
    await Promise.all(holds.map((hold) => hold.release()));

    await lock.withLock(() => undefined, { minHold: LEASE });
    expect((await named.inspect(`app:${name}`)).owners[0].process).to.deep.equal(HERE);
    expect(await redis.client('GETNAME')).to.equal('mine');
    expect(await redis.pttl(`leasehold_holds:{${own.id}}`)).to.be.above(0);
    await Promise.all([own.close(), named.close()]);
    expect([await recordsOf(own), await recordsOf(named)]).to.eql([[], []]);
  });

  it("still names a user's process once it has handed a lasting hold off", async () => {
    const { name, redis } = fixture;
    const [client, own] = [fixture.client(), fixture.client({ redis: fixture.connect() })];
    const hold = await own.getLock(name).lock();
    await untilInspected(client, name, ({ owners }) => owners[0].since);
    await hold.handOff(LEASE);
    await until(async () => (await redis.hlen(`leasehold_holds:{${own.id}}`)) < 2);
    expect((await client.inspect(name)).owners[0]).to.deep.include({
      handedOff: true,
      process: HERE,
    });
  });

  it('reads the process where format 1 kept it', async () => {
    const { name, redis } = fixture;
    const id = randomUUID();
    await redis.multi().hset(name, `${id}:1`, 1).pexpire(name, LEASE).exec();
    await redis.set(`leasehold_client:{${id}}`, `leasehold:${id}:7:web-1`, 'PX', LEASE);
    const { owners } = await fixture.client().inspect(name);
    expect(owners[0].process).to.deep.equal({ host: 'web-1', pid: 7 });
  });

  it('still answers when the ACL forbids CLIENT LIST and PUBSUB', async () => {
    const client = await clientAs('~*', '-client|list', '-pubsub').catch(() =>
      // Redis 6.2 cannot take away a subcommand.
      clientAs('~*', '-client', '+client|setname', '-pubsub'),
    );
    const hold = await client.getLock(fixture.name).lock(LEASE);
    const { owners, waiters } = await client.inspect(fixture.name);
    expect(owners[0]).to.include({ id: hold.owner, process: null });
    expect(waiters.subscribers).to.equal(null);
  });

  it("passes over keys outside the user's ACL, but reports a forbidden SCAN", async () => {
    const { name } = fixture;
    for (const side of ['mine', 'theirs'])
      await fixture
        .client()
        .getLock(name + side)
        .lock(LEASE);
    await fixture.client().getTokenLock(`${name}their token`).lock(LEASE);
    const client = await clientAs(`~*${name}mine*`);
    expect(await namesOf(client.list())).to.deep.equal([`${name}mine`]);
    await clientAs('-scan');
    await failsWith('REDIS_REFUSED', namesOf(client.list()));
  });

  it('lists over many pages, under an ioredis prefix', async () => {
    const { name } = fixture;
    const client = fixture.client({ redis: fixture.connect({ keyPrefix: name }) });
    const names = Array.from({ length: 1500 }, (_, at) => `n${at}`);
    await Promise.all(names.map((each) => client.getLock(each).lock(LEASE)));
    expect(await namesOf(client.list())).to.deep.equal(names.sort());
  });

  it('fails when Redis falls silent in the middle of a listing', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 1_000 });
    proxy.onRequest = (text) => text.includes('\r\nscan\r\n') && proxy.silence();
    await failsWith('REDIS_UNAVAILABLE', namesOf(client.list()));
  });

  it('refuses bad arguments, and a closed client', async () => {
    const client = fixture.client();
    await failsWith('INVALID_ARGUMENT', client.inspect(''));
    const error = await failsWith('INVALID_ARGUMENT', namesOf(client.list(7)));
    expect(error.message).to.include('pattern');
    await client.close();
    await failsWith('CLIENT_CLOSED', client.inspect(fixture.name));
    await failsWith('CLIENT_CLOSED', namesOf(client.list()));
  });
});
