import { once } from 'node:events';
import { expect } from 'chai';
import { namedClient } from '../support/clients.mjs';
import { aborted, failsWith } from '../support/fixture.mjs';

const child = new URL('../children/holder.mjs', import.meta.url);

export function serverTrouble(fixture, each, isProxy) {
  const onPrimaries = (...command) => fixture.onPrimaries((redis) => redis.call(...command));

  each('works with SCRIPT FLUSH before every step', async ({ lockOf, together, untilFree }) => {
    const flush = () => together(() => onPrimaries('SCRIPT', 'FLUSH'));
    const client = fixture.client({ watchdogTimeout: 1_500 });
    const rival = lockOf(fixture.client());
    await flush();
    const hold = await lockOf(client).lock({});
    await flush();
    expect(await rival.tryLock({ wait: 1_600 })).to.equal(false);
    const waiting = rival.lock({});
    await flush();
    await hold.release();
    const next = await waiting;
    await flush();
    await next.release();
    await untilFree();
  });

  each(
    "treats its own key prefix and the user's client's alike",
    async ({ primitive, name, keys }) => {
      const ours = fixture.client({ keyPrefix: 'app:' });
      const theirs = fixture.client({ redis: fixture.bring({ keyPrefix: 'app:' }) });
      await primitive.prepare?.(ours, name);
      const hold = await primitive.lockOf(ours, name).lock({ lease: 600_000 });
      for (const key of await keys()) expect(key).to.include(`app:${name}`);
      const rival = primitive.lockOf(theirs, name);
      const waiting = rival.lock({});
      expect(await rival.tryLock({ wait: 100 })).to.equal(false);
      await hold.release();
      await (await waiting).release();
    },
    () => namedClient?.hasKeyPrefix !== false,
  );

  each(
    'unlocks for a user without channel rights, and says why it cannot wait',
    async (subject) => {
      const rights = ['reset', 'on', '>secret', '~*', 'resetchannels', '+@all'];
      await subject.together(() => onPrimaries('ACL', 'SETUSER', 'deaf', ...rights));
      const redis = fixture.bring({ username: 'deaf', password: 'secret' });
      const hold = await subject.lockOf(fixture.client({ redis })).lock({});
      const rival = subject.lockOf(fixture.client({ redis }));
      if (subject.primitive.polls) {
        expect(await rival.tryLock({ wait: 100 })).to.equal(false);
      } else {
        const error = await failsWith('REDIS_REFUSED', rival.lock({}));
        expect(error.message).to.match(/NOPERM.*channel/);
      }
      await hold.release();
      await subject.untilFree();
    },
    // twemproxy has no users.
    () => !isProxy,
  );

  each('names the cause when Redis is out of memory, and still unlocks', async (subject) => {
    const lock = subject.lockOf(fixture.client());
    const hold = await lock.lock({});
    await subject.untilTaken();
    await subject.together(() => {
      fixture.defer(() => onPrimaries('CONFIG', 'SET', 'maxmemory', '0'));
      return onPrimaries('CONFIG', 'SET', 'maxmemory', '1');
    });
    await hold.release();
    await subject.untilFree();
    // Redis lets a script go on once it has deleted, so no release may share this batch.
    const error = await failsWith('REDIS_REFUSED', subject.lockOf(fixture.client()).lock({}));
    expect(error.message).to.include('OOM');
  });

  each("refuses a name that is the application's data, and leaves it alone", async (subject) => {
    const { redis } = fixture;
    const keys = subject.primitive.mainKeys?.(subject.name) ?? [subject.name];
    const lock = subject.lockOf(fixture.client());
    const data = [
      { write: (key) => redis.set(key, 'precious'), read: (key) => redis.get(key) },
      { write: (key) => redis.set(key, 'precious', 'EX', 600), read: (key) => redis.get(key) },
      { write: (key) => redis.hset(key, 'a', 'precious'), read: (key) => redis.hget(key, 'a') },
    ];
    if (subject.primitive.isString) data.splice(1, 1);
    for (const { write, read } of data) {
      for (const key of keys) await redis.del(key).then(() => write(key));
      await failsWith('KEY_CONFLICT', lock.lock({}));
      if (lock.forceUnlock) await failsWith('KEY_CONFLICT', lock.forceUnlock());
      for (const key of keys) expect(await read(key)).to.equal('precious');
    }
    for (const key of keys) expect(await redis.pttl(key)).to.equal(-1);
  });

  each(
    'rejects waiters and aborts holds at close(), and lets the process exit',
    async (subject) => {
      const holder = await subject.together(async () => {
        const forked = fixture.fork(child, { closes: true });
        await once(forked, 'message');
        return forked;
      });
      if (!subject.primitive.polls) await subject.untilSubscribed();
      const [[report], [exitCode]] = await subject.together(() => {
        holder.send('close');
        return Promise.all([once(holder, 'message'), once(holder, 'exit')]);
      });
      expect(new Set(report.waits)).to.deep.equal(new Set(['CLIENT_CLOSED']));
      expect(new Set(report.signals)).to.deep.equal(new Set(['LOCK_LOST']));
      expect(exitCode).to.equal(0);
      // The holder's code might still have been running, so its keys are left to run out.
      expect(await subject.lockOf(fixture.client()).tryLock({})).to.equal(false);
    },
  );

  each('loses a hold when Redis restarts empty, and does not recreate it', async (subject) => {
    const client = fixture.client({ watchdogTimeout: 6_000 });
    const hold = await subject.lockOf(client).lock({});
    await subject.together(() => fixture.deployment.restartEmpty());
    const error = await aborted(hold.signal);
    expect(error.code).to.equal('LOCK_LOST');
    // A slow restart can outlast the lease, which is then the cause.
    expect(`${error.message} ${error.cause?.message}`).to.match(/no longer has it|renewals failed/);
    await fixture.untilReachable(client);
    expect(await subject.keys()).to.deep.equal([]);
  });
}
