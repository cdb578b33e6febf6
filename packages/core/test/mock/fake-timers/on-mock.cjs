const assert = require('node:assert/strict');

const TEN_MINUTES = 600_000;

/** Each leaves a waiter asleep, and gives it with what wakes it. */
const WAITS = {
  async lock(holder, waiter) {
    const hold = await holder.getLock('lock').lock();
    return [waiter.getLock('lock').lock(), () => hold.release()];
  },
  async fair(holder, waiter) {
    const hold = await holder.getFairLock('fair').lock();
    return [waiter.getFairLock('fair').lock(), () => hold.release()];
  },
  async readWrite(holder, waiter) {
    const hold = await holder.getReadWriteLock('readWrite').readLock().lock();
    return [waiter.getReadWriteLock('readWrite').writeLock().lock(), () => hold.release()];
  },
  async token(holder, waiter) {
    const token = await holder.getTokenLock('token').lock(1_000);
    return [
      waiter.getTokenLock('token').lock(1_000),
      () => holder.getTokenLock('token').unlock(token),
    ];
  },
  async election(holder, waiter) {
    const hold = await holder.getLock('election').lock();
    assert.equal(await waiter.getLeaderElection('election').getLeader(), hold.owner);
    return [waiter.getLeaderElection('election').run(() => 'led'), () => hold.release()];
  },
  async semaphore(holder, waiter) {
    const semaphore = holder.getSemaphore('semaphore');
    await semaphore.trySetPermits(0);
    return [waiter.getSemaphore('semaphore').acquire(), () => semaphore.addPermits(1)];
  },
  async permit(holder, waiter) {
    const semaphore = holder.getPermitExpirableSemaphore('permit');
    await semaphore.trySetPermits(0);
    return [waiter.getPermitExpirableSemaphore('permit').acquire(), () => semaphore.addPermits(1)];
  },
  async latch(holder, waiter) {
    await holder.getCountDownLatch('latch').trySetCount(1);
    return [
      waiter.getCountDownLatch('latch').await(),
      () => holder.getCountDownLatch('latch').countDown(),
    ];
  },
};

async function keepsOnlyRenewed({ client, rival, tool }, lease, time) {
  const fixed = await client.getLock('fixed').lock(lease);
  const renewed = await client.getLock('renewed').lock();
  await tool.advance(time);
  assert.equal(fixed.signal.reason.code, 'LOCK_LOST');
  assert.equal(renewed.isValid, true);
  assert.equal(await rival.getLock('fixed').tryLock(), true);
  assert.equal(await rival.getLock('renewed').tryLock(), false);
  await renewed.release();
}

/** What depends on when the timers were faked. */
exports.inAnyOrder = {
  'a timed wait ends on the fake millisecond, and leases run in fake time': async (world) => {
    const { client, rival, tool } = world;
    await client.getLock('busy').lock(10_000);
    let outcome = 'waiting';
    void rival
      .getLock('busy')
      .tryLock(5_000)
      .then((granted) => (outcome = granted));
    await tool.advance(4_999);
    assert.equal(outcome, 'waiting');
    await tool.advance(1);
    assert.equal(outcome, false);
    await keepsOnlyRenewed(world, 30_000, 31_000);
  },
};

exports.inOneOrder = {
  'ten minutes expire a fixed lease and keep a renewed one': (world) =>
    keepsOnlyRenewed(world, TEN_MINUTES - 1_000, TEN_MINUTES),

  'waiters wake while the clock stands still, and close() leaves no timer': async (world) => {
    const { client, rival, tool, untilSubscribed } = world;
    // The mock itself leaves a tick for its 'ready' event.
    const timersBefore = tool.countTimers();
    for (const [name, arrange] of Object.entries(WAITS)) {
      const [waiting, wake] = await arrange(client, rival);
      await untilSubscribed(name);
      await wake();
      await waiting;
    }
    await Promise.all([client.close(), rival.close()]);
    assert.equal(tool.countTimers(), timersBefore);
  },

  'permits and readers are renewed, or expire': async ({ client, rival, tool }) => {
    const permits = client.getPermitExpirableSemaphore('permits');
    await permits.trySetPermits(2);
    await permits.acquire(1_000);
    const reader = await client.getReadWriteLock('readWrite').readLock().lock();
    await permits.withPermit(async () => {
      await tool.advance(31_000);
      assert.equal(await permits.availablePermits(), 1);
    });
    assert.equal(await rival.getReadWriteLock('readWrite').writeLock().tryLock(), false);
    await reader.release();
  },

  'fencing tokens rise while the clock stands still': async ({ client }) => {
    const draw = () => client.getFencedLock('fenced').withLock(({ token }) => token);
    const first = await draw();
    assert.ok(first > 0);
    assert.equal(await draw(), first + 1);
  },

  'a synchronous advance loses a hold, as a blocked loop would': async (world) => {
    const { client, rival, tool } = world;
    const hold = await client.getLock('a').lock();
    tool.advanceAtOnce(TEN_MINUTES);
    assert.equal(hold.signal.reason.code, 'LOCK_LOST');
    assert.equal(await rival.getLock('a').tryLock(), true);
  },

  'a hold is lost when the date is set past its lease': async ({ client, rival, tool }) => {
    const hold = await client.getLock('a').lock();
    tool.setDate(Date.now() + 30_000);
    assert.equal(hold.isValid, false);
    assert.equal(await rival.getLock('a').tryLock(), true);
  },

  'a wait goes on in real time once the timers are restored': async ({ client, rival, tool }) => {
    tool.setDate(tool.realDate());
    await client.getLock('a').lock();
    await tool.advance(10);
    const waiting = rival.getLock('a').tryLock(50);
    tool.restore();
    assert.equal(await rival.getLock('a').isLocked(), true);
    assert.equal(await waiting, false);
  },
};
