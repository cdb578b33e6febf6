const assert = require('node:assert/strict');

const { AWAY_URL, SILENT_URL } = process.env;

/** What depends on when the timers were faked. */
exports.inAnyOrder = {
  'calls connect, wait, wake and unlock, and leases run in real time': async (world) => {
    const { client, rival, tool, name, untilSubscribed } = world;
    const lock = client.getLock(name);
    await lock.lock(60_000);
    assert.equal(await rival.getLock(name).tryLock(20), false);
    const waiting = rival.getLock(name).lock();
    await untilSubscribed(name);
    await lock.unlock();
    const hold = await waiting;
    await tool.advance(600_000);
    assert.equal(hold.isValid, true);
    assert.equal(await lock.tryLock(), false);
    await hold.release();
  },
};

exports.inOneOrder = {
  'a hold has ended by the time that Redis expires it': async ({ client, rival, name }) => {
    const hold = await client.getLock(name).lock({ lease: 500, wait: 20_000 });
    const { signal } = hold;
    await rival.getLock(name).lock();
    assert.deepEqual([signal.aborted, hold.isValid], [true, false]);
  },

  'an advance does not time out a request that is out': async ({ client, tool, name }) => {
    const lock = client.getLock(name);
    await lock.isLocked();
    const answer = lock.isLocked();
    tool.advanceAtOnce(600_000);
    assert.equal(await answer, false);
  },

  'calls fail on a broken connection, until an advance lets ioredis reconnect': async (world) => {
    const { redis, rival, open, tool, name } = world;
    await rival.getLock(name).isLocked();
    await new Promise((resolve) => redis.once('reconnecting', resolve).stream.destroy());
    const hasty = open({ redis, responseTimeout: 200 });
    await assert.rejects(hasty.getLock(name).tryLock(), { code: 'REDIS_UNAVAILABLE' });
    await tool.advance(1_000);
    assert.equal(await rival.getLock(name).tryLock(), true);
  },

  'calls fail on a server that is away or silent': async ({ open, name }) => {
    const fails = (redis) =>
      assert.rejects(open({ redis, responseTimeout: 200 }).getLock(name).tryLock(), {
        code: 'REDIS_UNAVAILABLE',
      });
    await Promise.all([AWAY_URL, SILENT_URL].map(fails));
  },
};
