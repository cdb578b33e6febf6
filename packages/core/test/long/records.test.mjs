import { hostname } from 'node:os';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { KINDS, take, untilOnRecord } from './support.mjs';

const here = { host: hostname(), pid: process.pid };
const NOTE = ' "]] \u001b[2J\n€ 5 %s';

for (const topology of ['single', 'cluster', 'twemproxy']) {
  describe(`who, since when and why, on ${topology}`, () => {
    const fixture = useRedis(topology);
    /** A client that CLIENT LIST does not name keeps its process on record until it closes. */
    async function keysOn(redis) {
      const keys = await redis.keys('leasehold_[hw]*');
      const fields = await Promise.all(keys.map((key) => redis.hkeys(key)));
      return keys.filter((_, at) => fields[at].join() !== 'process');
    }
    const ownKeys = async () => (await fixture.onPrimaries(keysOn)).flat();

    it('shows each holder, and leaves nothing behind', async () => {
      const [client, observer] = [fixture.client(), fixture.client()];
      const check = async ([kind, lockOf]) => {
        const name = fixture.name + kind;
        const before = Date.now();
        const hold = await take(client, lockOf(client, name), { note: kind + NOTE });
        const after = Date.now();
        const owner = await untilOnRecord(observer, name);
        expect(owner).to.deep.include({ id: hold.owner, note: kind + NOTE, process: here });
        // It is worked out from the hold's age when the record arrives.
        expect(owner.since).to.be.within(before - 2, after + 500);
        await hold.release();
      };
      await Promise.all(Object.entries(KINDS).map(check));
      await until(async () => (await ownKeys()).length === 0);
      await client.close();
      expect((await fixture.onPrimaries((redis) => redis.keys(`*${client.id}*`))).flat()).to.eql(
        [],
      );
    });

    it('shows the waiters of each process, and follows them as they leave', async () => {
      const [holder, first, second] = [fixture.client(), fixture.client(), fixture.client()];
      const hold = await take(holder, holder.getLock(fixture.name));
      const stop = new AbortController();
      const wait = (client, signal) =>
        client
          .getLock(fixture.name)
          .withLock(() => undefined, { signal })
          .catch(() => undefined);
      const untilWaiting = (...expected) =>
        until(async () => {
          const { processes } = (await holder.inspect(fixture.name)).waiters;
          return String(processes.map(({ count }) => count)) === String(expected) && processes;
        });
      const before = Date.now();
      const waits = [wait(first), wait(first, stop.signal), wait(first, stop.signal)];
      await untilWaiting(3);
      waits.push(wait(second));
      const [older, newer] = await untilWaiting(3, 1);
      expect(older).to.deep.include({ clientId: first.id, process: here });
      expect(older.since).to.be.within(before - 2, newer.since - 1_000);
      stop.abort();
      await untilWaiting(1, 1);
      await hold.release();
      await Promise.all(waits);
      await until(async () => (await ownKeys()).length === 0);
    });

    it('names the holder in a LOCK_TIMEOUT', async () => {
      const [holder, client] = [fixture.client(), fixture.client()];
      const hold = await take(holder, holder.getLock(fixture.name), { note: NOTE });
      await untilOnRecord(client, fixture.name);
      const lock = client.getLock(fixture.name);
      for (const each of [lock, client.getMultiLock(client.getLock(`${fixture.name}free`), lock)]) {
        const { message } = await failsWith('LOCK_TIMEOUT', each.lock({ wait: 20 }));
        const where = `"${fixture.name}" is held by pid ${here.pid} on "${here.host}"`;
        expect(message.replace(/for [\d.]+ s/, 'for N s')).to.include(
          `${where} for N s with the note ${JSON.stringify(NOTE)}.`,
        );
      }
      await hold.release();
    });
  });
}

describe('who, since when and why', () => {
  const fixture = useRedis();

  it('outlasts a holder that has gone for as long as its lease, and is in list()', async () => {
    const options = { lease: 3_600_000, note: 'nightly' };
    const client = fixture.client();
    const holder = fixture.client();
    await take(holder, holder.getLock(fixture.name), options);
    await untilOnRecord(client, fixture.name);
    await holder.close();
    const { owners } = (await client.list(fixture.name).next()).value;
    expect(owners[0]).to.deep.include({ note: 'nightly', process: here });
    expect(await fixture.redis.pttl(`leasehold_holds:{${holder.id}}`)).to.be.above(options.lease);
    expect(await fixture.redis.hlen(fixture.name)).to.equal(1);
  });

  it('is written again if Redis has lost it', async () => {
    const client = fixture.client();
    await take(client, client.getLock(fixture.name), { note: 'first' });
    await untilOnRecord(client, fixture.name);
    await fixture.redis.del(`leasehold_holds:{${client.id}}`);
    await take(client, client.getLock(`${fixture.name}second`));
    expect(await untilOnRecord(client, fixture.name)).to.include({ note: 'first' });
  });

  it('costs nothing but itself to a user who may not have those keys', async () => {
    const rules = ['on', '>secret', `~${fixture.name}`, '&*', '+@all'];
    await fixture.redis.acl('SETUSER', fixture.name, ...rules);
    const connect = () => fixture.connect({ username: fixture.name, password: 'secret' });
    const [holder, waiter] = [1, 2].map(() => fixture.client({ redis: connect() }));
    const errors = [];
    for (const client of [holder, waiter]) client.on('error', (error) => errors.push(error));
    const hold = await take(holder, holder.getLock(fixture.name), { note: 'hidden' });
    const error = await failsWith(
      'LOCK_TIMEOUT',
      waiter.getLock(fixture.name).lock({ wait: 1_300 }),
    );
    expect(error.message).to.include(`held by the owner "${hold.owner}".`);
    await hold.release();
    expect(errors).to.deep.equal([]);
  });

  it('names a few of many readers', async () => {
    const client = fixture.client();
    await Promise.all(
      Array.from({ length: 9 }, () => take(client, KINDS.read(client, fixture.name))),
    );
    const { message } = await failsWith(
      'LOCK_TIMEOUT',
      KINDS.write(client, fixture.name).lock({ wait: 0 }),
    );
    expect(message.match(/pid \d+/g)).to.have.length(3);
    expect(message).to.include(', and by others.');
  });

  it('does not hold a LOCK_TIMEOUT back for an answer that never comes', async () => {
    const { client, proxy } = await fixture.faultyClient({ responseTimeout: 60_000 });
    await fixture.client().getLock(fixture.name).tryLock();
    proxy.onRequest = (text, link) => text.includes('someFields') && link.silence();
    const { message } = await failsWith(
      'LOCK_TIMEOUT',
      client.getLock(fixture.name).lock({ wait: 0 }),
    );
    expect(message).not.to.include('held by');
  });
});

describe('forceUnlockIfHeldBy', () => {
  const fixture = useRedis();

  it('frees that owner, and never the next', async () => {
    const [client, operator] = [fixture.client(), fixture.client()];
    for (const [kind, lockOf] of Object.entries(KINDS)) {
      const [lock, view] = [client, operator].map((each) => lockOf(each, fixture.name + kind));
      const first = await take(client, lock);
      expect(await view.forceUnlockIfHeldBy(` ${first.owner.toUpperCase()} `), kind).to.equal(true);
      const second = await take(client, lock, { minHold: 60_000 });
      expect(await view.forceUnlockIfHeldBy(first.owner), kind).to.equal(false);
      await second.release();
      expect(await view.isLocked(), kind).to.equal(true);
      expect(await view.forceUnlockIfHeldBy(second.owner), kind).to.equal(true);
      expect(await view.isLocked(), kind).to.equal(false);
    }
  });

  it('refuses what is no owner', async () => {
    const lock = KINDS.write(fixture.client(), fixture.name);
    await lock.lock();
    for (const owner of [undefined, '', 'mode', 7]) {
      await failsWith('INVALID_ARGUMENT', lock.forceUnlockIfHeldBy(owner));
    }
    await lock.unlock();
  });
});
