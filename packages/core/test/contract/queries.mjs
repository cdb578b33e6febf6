import { expect } from 'chai';
import { promptly } from '../counters/support/helpers.mjs';
import { primitives } from './primitives.mjs';

// So long that only a release, never the TTL, can end a hold within a test.
const lease = 600_000;

const LOCKS = {
  plain: (client, name) => client.getLock(name),
  fair: (client, name) => client.getFairLock(name),
  spin: (client, name) => client.getSpinLock(name),
  read: (client, name) => client.getReadWriteLock(name).readLock(),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
};

/** What can be asked of a lock without taking it. It needs no faults, so it runs on the mock too. */
export function queries(fixture) {
  for (const [kind, lockOf] of Object.entries(LOCKS)) {
    it(`wakes all who wait for a ${kind} lock to be free, and takes nothing`, async () => {
      const [ours, theirs] = [fixture.client(), fixture.client()].map((client) =>
        lockOf(client, fixture.name),
      );
      expect(await theirs.waitForUnlock({ wait: 0 })).to.equal(true);
      const hold = await ours.lock({ lease });
      const waits = [theirs.waitForUnlock(), theirs.waitForUnlock(), ours.waitForUnlock()];
      expect(await theirs.waitForUnlock({ wait: 50 })).to.equal(false);
      expect(await theirs.isHeldByThread(hold.owner)).to.equal(true);
      await hold.release();
      expect(await promptly(Promise.all(waits))).to.eql([true, true, true]);
      expect([await ours.isLocked(), await ours.isHeldByThread(hold.owner)]).to.eql([false, false]);
    });
  }

  it('says whether the calling thread holds a lock or a group', async () => {
    const client = fixture.client();
    for (const [index, { title, reenters, lockOf }] of primitives.entries()) {
      if (!reenters) continue;
      const lock = lockOf(client, `${fixture.name}${index}.`);
      const isHeld = () => lock.isHeldByCurrentThread();
      const answers = await lock.withLock(() => Promise.all([isHeld(), client.thread(isHeld)]));
      expect([...answers, await isHeld()], title).to.eql([true, false, false]);
      expect(lock.getName()).to.equal(lock.name);
    }
  });

  it('extends a token lock for its token alone, and never shortens it', async () => {
    const { name } = fixture;
    const client = fixture.client();
    const lock = client.getTokenLock(name);
    const token = await fixture.client().getTokenLock(name).lock(60_000);
    expect(await lock.extend('another', lease)).to.equal(false);
    expect((await client.inspect(name)).ttl).to.be.at.most(60_000);
    expect([await lock.extend(token, lease), await lock.extend(token, 60_000)]).to.eql([
      true,
      true,
    ]);
    expect(await fixture.redis.pttl(name)).to.be.within(lease - 60_000, lease);
    expect((await client.inspect(name)).kind).to.equal('token');
    await lock.unlock(token);
    expect(await lock.extend(token, lease)).to.equal(false);
  });
}
