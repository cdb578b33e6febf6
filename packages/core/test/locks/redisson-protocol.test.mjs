import { randomUUID } from 'node:crypto';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { holdApart, isFreeFor, overhear } from '../support/holds.mjs';
import { untilInLine } from '../support/line.mjs';

const MINUTE = 60_000;
const OWNER = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:\d+$/;

// The Java side is played with raw commands. Its leases outlast the tests, so only a message wakes.
describe("the locks' data, as Redisson reads and writes it", () => {
  const fixture = useRedis();
  const java = `${randomUUID()}:57`;
  const lockChannel = () => `redisson_lock__channel:{${fixture.name}}`;
  const hash = () => fixture.redis.hgetall(fixture.name);
  const expectTtl = async (key, lease) =>
    expect(await fixture.redis.pttl(key), key).to.be.within(lease - MINUTE / 2, lease + 10);
  const javaTakes = (fields, lease = 10 * MINUTE) =>
    fixture.redis.multi().hset(fixture.name, fields).pexpire(fixture.name, lease).exec();
  const untilListening = (channel) =>
    until(async () => (await fixture.channels()).includes(channel));

  for (const [kind, options] of Object.entries({
    plain: {},
    fenced: { fenced: true },
    fair: { fair: true },
  })) {
    describe(`the ${kind} lock`, () => {
      it('is a hash of owner to count, and publishes 0 on the final release only', async () => {
        const client = fixture.client();
        const lock = client.getLock(fixture.name, options);
        const heard = await overhear(fixture, lockChannel());
        const { owner } = await lock.lock(MINUTE);
        expect(owner).to.match(OWNER).and.to.include(client.id);
        await lock.lock(MINUTE);
        expect(await hash()).to.eql({ [owner]: '2' });
        await expectTtl(fixture.name, MINUTE);
        await lock.unlock();
        expect([await hash(), await heard()]).to.eql([{ [owner]: '1' }, []]);
        await lock.unlock();
        expect([await hash(), await heard()]).to.eql([{}, ['0']]);
      });

      it('waits for a Java holder, and is woken by its release', async () => {
        const client = fixture.client();
        const lock = client.getLock(fixture.name, options);
        await javaTakes({ [java]: 1 });
        expect([await lock.isLocked(), await lock.tryLock()]).to.eql([true, false]);
        const taking = holdApart(client, lock);
        await untilListening(lockChannel());
        await fixture.redis.multi().del(fixture.name).publish(lockChannel(), 0).exec();
        const { owner } = await taking;
        expect(await hash()).to.eql({ [owner]: '1' });
      });

      it('publishes 0 when it forces a Java holder out', async () => {
        const heard = await overhear(fixture, lockChannel());
        await javaTakes({ [java]: 3 });
        expect(await fixture.client().getLock(fixture.name, options).forceUnlock()).to.equal(true);
        expect([await hash(), await heard()]).to.eql([{}, ['0']]);
      });
    });
  }

  it('adds no braces to a name that has one, and puts the prefix inside them', async () => {
    const client = fixture.client({ keyPrefix: 'app:' });
    for (const [name, tagged] of [
      [fixture.name, `{app:${fixture.name}}`],
      [`{user}${fixture.name}`, `app:{user}${fixture.name}`],
    ]) {
      const heard = await overhear(fixture, `redisson_lock__channel:${tagged}`);
      await client.getFencedLock(name).withLock(async ({ owner, token }) => {
        expect(await fixture.redis.hgetall(`app:${name}`)).to.eql({ [owner]: '1' });
        expect(await fixture.redis.get(`redisson_lock_token:${tagged}`)).to.equal(String(token));
      });
      expect(await heard()).to.eql(['0']);
    }
  });

  it('shares the token counter, a decimal integer without a TTL', async () => {
    const lock = fixture.client().getFencedLock(fixture.name);
    const key = `redisson_lock_token:{${fixture.name}}`;
    const ours = await lock.withLock(({ token }) => token);
    expect(await fixture.redis.pttl(key)).to.equal(-1);
    expect(await fixture.redis.incr(key)).to.equal(ours + 1);
    expect(await lock.getToken()).to.equal(ours + 1);
    const aheadOfTheClock = await fixture.redis.incrby(key, 1e12);
    expect(await lock.withLock(({ token }) => token)).to.equal(aheadOfTheClock + 1);
  });

  describe('the read-write lock', () => {
    const channel = () => `redisson_rwlock:{${fixture.name}}`;
    const timeoutKey = (owner, level) => `{${fixture.name}}:${owner}:rwlock_timeout:${level}`;
    const open = (options) => {
      const client = fixture.client(options);
      const pair = client.getReadWriteLock(fixture.name);
      return { client, read: pair.readLock(), write: pair.writeLock() };
    };
    async function javaReads(...leases) {
      for (const [index, lease] of leases.entries()) {
        await fixture.redis.set(timeoutKey(java, index + 1), 1, 'PX', lease);
      }
      await javaTakes({ mode: 'read', [java]: leases.length }, Math.max(...leases));
    }

    it('gives a reader a field and a timeout key per level, and publishes 0 for the last', async () => {
      const { client, read } = open();
      const other = await holdApart(client, read, { lease: MINUTE });
      const { owner } = await read.lock(2 * MINUTE);
      const heard = await overhear(fixture, channel());
      await read.lock(2 * MINUTE);
      expect(await hash()).to.eql({ mode: 'read', [other.owner]: '1', [owner]: '2' });
      const ours = [timeoutKey(owner, 1), timeoutKey(owner, 2)];
      const others = timeoutKey(other.owner, 1);
      expect(await fixture.keys()).to.have.members([fixture.name, others, ...ours]);
      expect(await fixture.redis.mget(ours)).to.eql(['1', '1']);
      for (const key of [fixture.name, ...ours]) await expectTtl(key, 2 * MINUTE);
      await expectTtl(others, MINUTE);

      await read.unlock();
      expect(await fixture.redis.mget(ours)).to.eql(['1', null]);
      await read.unlock();
      expect([await hash(), await heard()]).to.eql([{ mode: 'read', [other.owner]: '1' }, []]);
      await other.release();
      expect([await fixture.keys(), await heard()]).to.eql([[], ['0']]);
    });

    it('renews every timeout key of a reader', async () => {
      const { read } = open({ watchdogTimeout: 1_500 });
      const { owner } = await read.lock();
      await read.lock();
      const enteredAt = Date.now();
      for (const key of [timeoutKey(owner, 1), timeoutKey(owner, 2), fixture.name]) {
        await until(async () => Date.now() + (await fixture.redis.pttl(key)) > enteredAt + 1_700);
      }
      expect(await read.getHoldCount()).to.equal(2);
    });

    it('gives the writer a field of its own, and publishes 1 when it leaves', async () => {
      const { read, write } = open();
      const heard = await overhear(fixture, channel());
      const writer = `${(await write.lock(MINUTE)).owner}:write`;
      await write.lock(MINUTE);
      expect(await hash()).to.eql({ mode: 'write', [writer]: '2' });
      expect(await fixture.keys()).to.eql([fixture.name]);
      await expectTtl(fixture.name, MINUTE);
      await write.unlock();
      const { owner } = await read.lock(MINUTE);
      expect(await hash()).to.eql({ mode: 'write', [writer]: '1', [owner]: '1' });
      expect(await heard()).to.eql([]);
      await write.unlock();
      expect([await hash(), await heard()]).to.eql([{ mode: 'read', [owner]: '1' }, ['1']]);
    });

    it('adds no field for its waiters', async () => {
      const { client, read, write } = open();
      await javaReads(MINUTE);
      const waiting = [failsWith('CLIENT_CLOSED', holdApart(client, write))];
      await untilInLine(fixture, 1, 'read-write');
      waiting.push(failsWith('CLIENT_CLOSED', holdApart(client, read)));
      await untilInLine(fixture, 2, 'read-write');
      expect(await hash()).to.eql({ mode: 'read', [java]: '1' });
      await Promise.all([client.close(), ...waiting]);
    });

    it("reads beside a Java reader, and leaves the hash that reader's longest lease", async () => {
      const { client, read, write } = open();
      await javaReads(MINUTE, 2 * MINUTE);
      await read.lock(10 * MINUTE);
      await read.unlock();
      expect(await hash()).to.eql({ mode: 'read', [java]: '2' });
      await expectTtl(fixture.name, 2 * MINUTE);
      expect(await isFreeFor(client, write)).to.equal(false);
    });

    it('deletes the hash when the only other reader has no timeout key left', async () => {
      const { read } = open();
      await javaReads(MINUTE);
      await read.lock();
      await fixture.redis.del(timeoutKey(java, 1));
      await read.unlock();
      expect(await fixture.keys()).to.eql([]);
    });

    it('writes once a Java reader has left', async () => {
      const { client, write } = open();
      await javaReads(10 * MINUTE);
      const taking = holdApart(client, write);
      await untilListening(channel());
      await fixture.redis
        .multi()
        .del(fixture.name, timeoutKey(java, 1))
        .publish(channel(), 0)
        .exec();
      const { owner } = await taking;
      expect(await hash()).to.eql({ mode: 'write', [`${owner}:write`]: '1' });
    });

    it('waits for a Java writer, and reads when that downgrades', async () => {
      const { client, read, write } = open();
      await fixture.redis.set(timeoutKey(java, 1), 1, 'PX', MINUTE);
      await javaTakes({ mode: 'write', [`${java}:write`]: 1, [java]: 1 });
      expect([await write.isLocked(), await read.tryLock()]).to.eql([true, false]);
      const taking = [holdApart(client, read), holdApart(client, read)];
      await untilListening(channel());
      await fixture.redis
        .multi()
        .hdel(fixture.name, `${java}:write`)
        .hset(fixture.name, 'mode', 'read')
        .publish(channel(), 1)
        .exec();
      const owners = (await Promise.all(taking)).map(({ owner }) => owner);
      expect(await hash()).to.have.all.keys('mode', java, ...owners);
    });
  });
});
