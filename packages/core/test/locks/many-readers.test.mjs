import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';

const READERS = 10_000;
const HOUR = 3_600_000;
// A few milliseconds of Redis's time. Going through all the readers takes 10,000 or more.
const MOST_COMMANDS = 2_000;

describe('10,000 readers of one name', function () {
  this.timeout(240_000);
  const fixture = useRedis();
  // MONITOR slows Redis down, which must not look like an outage.
  const patientClient = (options) => fixture.client({ responseTimeout: 120_000, ...options });
  const pairOf = (client) => client.getReadWriteLock(fixture.name);

  /** Writes readers as Java would. Those that have `lapsed` have a field and no timeout key. */
  async function addReaders({ count = READERS, lapsed = false } = {}) {
    const { redis, name } = fixture;
    const id = randomUUID();
    const owners = Array.from({ length: count }, (_, index) => `${id}:${index}`);
    const keep = (owner) => ['set', `{${name}}:${owner}:rwlock_timeout:1`, 1, 'px', HOUR];
    await redis
      .pipeline([
        ['hset', name, 'mode', 'read', ...owners.flatMap((owner) => [owner, 1])],
        ['pexpire', name, HOUR],
        ...(lapsed ? [] : owners.map(keep)),
      ])
      .exec();
    return owners;
  }

  /** What `action` gives, and how many commands and arguments each of its scripts ran. */
  async function watch(action) {
    // ioredis's own monitor fails if traffic arrives together with its OK.
    const socket = connect(fixture.deployment.address);
    fixture.defer(() => socket.destroy());
    const lines = createInterface({ input: socket });
    const scripts = [];
    const seenAll = new Promise((resolve) => {
      lines.on('line', (line) => {
        const [, source, command] = /^\S+ \[\d+ (\S+)\] "(\w+)"/.exec(line) ?? [];
        if (source === 'lua') {
          scripts.at(-1).commands++;
          scripts.at(-1).words += line.split('" "').length;
        } else if (command === 'echo') resolve();
        else if (/^eval/i.test(command)) scripts.push({ commands: 0, words: 0 });
      });
    });
    socket.write('MONITOR\r\n');
    await once(lines, 'line');
    const result = await action();
    await fixture.redis.echo('end');
    await seenAll;
    socket.destroy();
    return { result, scripts };
  }

  async function inShortScripts(action) {
    const { result, scripts } = await watch(action);
    expect(Math.max(...scripts.map(({ commands }) => commands))).to.be.below(MOST_COMMANDS);
    expect(Math.max(...scripts.map(({ words }) => words))).to.be.below(3 * MOST_COMMANDS);
    return result;
  }

  it('cost one more reader, and a writer that is refused, no more than 100 do', async () => {
    const pair = pairOf(patientClient());
    const commands = async () => {
      const { scripts } = await watch(async () => {
        await pair.readLock().withLock(() => undefined);
        expect(await pair.writeLock().tryLock()).to.equal(false);
      });
      return scripts.reduce((sum, each) => sum + each.commands, 0);
    };
    await addReaders({ count: 100 });
    const few = await commands();
    await addReaders();
    // A sample has `mode` or the caller in it now and then, which saves a command.
    expect(await commands()).to.be.at.most(few + 4);
  });

  it('are put on record in short scripts once they have lasted', async () => {
    const client = patientClient({ watchdogTimeout: HOUR });
    const holds = await inShortScripts(async () => {
      const taking = Array.from({ length: READERS }, () => pairOf(client).readLock().lock());
      const taken = await Promise.all(taking);
      const records = `leasehold_holds:{${client.id}}`;
      await until(async () => (await fixture.redis.hlen(records)) > READERS);
      return taken;
    });
    await inShortScripts(() => Promise.all(holds.map((hold) => hold.release())));
    expect(await fixture.redis.exists(fixture.name)).to.equal(0);
  });

  it('hear in short scripts that they were forced out', async () => {
    const client = patientClient({ watchdogTimeout: HOUR });
    const taking = Array.from({ length: READERS }, () => pairOf(client).readLock().lock());
    const signals = (await Promise.all(taking)).map(({ signal }) => signal);
    await inShortScripts(async () => {
      await pairOf(patientClient()).readLock().forceUnlock();
      await Promise.all(signals.map(aborted));
    });
  });

  describe('that have lapsed together', () => {
    it('let a writer in at its only attempt', async () => {
      await addReaders({ lapsed: true });
      const lock = pairOf(patientClient()).writeLock();
      expect(await inShortScripts(() => lock.tryLock())).to.equal(true);
      expect(await fixture.redis.hlen(fixture.name)).to.equal(2);
    });

    it('hold up no other request of the same batch', async () => {
      await addReaders({ lapsed: true });
      const client = patientClient();
      const order = [];
      const ask = async (name) =>
        order.push([name, await client.getReadWriteLock(name).readLock().isLocked()]);
      await inShortScripts(() => Promise.all([fixture.name, 'other', fixture.name].map(ask)));
      expect(order).to.deep.equal([
        ['other', false],
        [fixture.name, false],
        [fixture.name, false],
      ]);
    });

    it('do not hide the one that still reads', async () => {
      const [reader] = await addReaders({ count: 1 });
      await addReaders({ lapsed: true });
      const lock = pairOf(patientClient()).writeLock();
      expect(await inShortScripts(() => lock.tryLock())).to.equal(false);
      expect(await fixture.redis.hget(fixture.name, reader)).to.equal('1');
    });

    it('go with the last reader, whose release is published', async () => {
      const hold = await pairOf(patientClient()).readLock().lock();
      await addReaders({ lapsed: true });
      const subscriber = fixture.connect();
      await subscriber.subscribe(`redisson_rwlock:{${fixture.name}}`);
      const heard = once(subscriber, 'message');
      await inShortScripts(() => hold.release());
      expect(await fixture.redis.exists(fixture.name)).to.equal(0);
      await heard;
    });

    it('do not take a live reader with them at a release', async () => {
      const hold = await pairOf(patientClient()).readLock().lock();
      const [reader] = await addReaders({ count: 1 });
      await addReaders({ lapsed: true });
      await inShortScripts(() => hold.release());
      expect(await fixture.redis.hget(fixture.name, reader)).to.equal('1');
    });

    it('are no lock to force open', async () => {
      await addReaders({ lapsed: true });
      const lock = pairOf(patientClient()).readLock();
      expect(await inShortScripts(() => lock.forceUnlock())).to.equal(false);
    });
  });

  for (const [kind, lockOf] of Object.entries({
    read: (client) => pairOf(client).readLock(),
    plain: (client) => client.getLock(fixture.name),
  })) {
    it(`are forced out through the ${kind} lock, which wakes a writer`, async () => {
      await addReaders();
      const writing = pairOf(patientClient()).writeLock().lock();
      await fixture.untilSubscribed();
      const lock = lockOf(patientClient());
      expect(await inShortScripts(() => lock.forceUnlock())).to.equal(true);
      await writing;
    });
  }

  it("are not mistaken for an application's large hash, which is left alone", async () => {
    const fields = Array.from({ length: 1_000 }, (_, index) => [`user:${index}`, 'data']);
    await fixture.redis.hset(fixture.name, 'mode', 'read', ...fields.flat());
    await fixture.redis.pexpire(fixture.name, HOUR);
    const client = patientClient();
    await failsWith('KEY_CONFLICT', client.getLock(fixture.name).forceUnlock());
    await failsWith('KEY_CONFLICT', pairOf(client).readLock().forceUnlock());
    await failsWith('KEY_CONFLICT', client.inspect(fixture.name));
    expect(await fixture.redis.hlen(fixture.name)).to.equal(1_001);
  });

  it('are all shown by inspect and list, without those that have lapsed', async () => {
    const readers = await addReaders();
    await addReaders({ count: 1_000, lapsed: true });
    const client = patientClient();
    const found = await inShortScripts(async () => {
      const locks = [await client.inspect(fixture.name)];
      for await (const lock of client.list(fixture.name)) locks.push(lock);
      return locks;
    });
    expect(found.map(({ kind }) => kind)).to.deep.equal(['read-write', 'read-write']);
    for (const { owners } of found)
      expect(owners.map(({ id }) => id).sort()).to.deep.equal(readers.toSorted());
  });
});
