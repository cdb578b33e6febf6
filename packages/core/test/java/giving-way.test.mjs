import { randomUUID } from 'node:crypto';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { expectEveryKeyToExpire, holdApart, overhear } from '../support/holds.mjs';
import { addAbsentWaiter, lineKey, untilInLine } from '../support/line.mjs';

const MINUTE = 60_000;

describe('what sharing with Java leaves in Redis', () => {
  const fixture = useRedis();
  const [holder, waiter] = [1, 2].map((thread) => `${randomUUID()}:${thread}`);
  const list = () => `redisson_lock_queue:{${fixture.name}}`;
  const lapses = () => `redisson_lock_timeout:{${fixture.name}}`;
  const queued = () => fixture.redis.lrange(list(), 0, -1);
  const keysLike = async (pattern) => (await fixture.keys()).filter((key) => pattern.test(key));
  const javaHolds = (name = fixture.name) =>
    fixture.redis
      .multi()
      .hset(name, holder, 1)
      .pexpire(name, 10 * MINUTE)
      .exec();

  async function javaWaits() {
    const lapse = Date.now() + 10 * MINUTE;
    await fixture.redis.multi().rpush(list(), waiter).zadd(lapses(), lapse, waiter).exec();
    return overhear(fixture, `redisson_lock__channel:{${fixture.name}}:${waiter}`);
  }

  /** Waits for the fair lock, and gives what ends the wait. */
  function waitInTurn(client = fixture.client()) {
    const controller = new AbortController();
    const lock = client.getFairLock(fixture.name);
    const waiting = holdApart(client, lock, { signal: controller.signal }).catch(() => {});
    return () => (controller.abort(), waiting);
  }

  const untilPlaced = () => until(async () => (await queued())[0] === 'leasehold');

  it("bounds the life of our place in Java's fair queue, in case we die", async () => {
    await javaHolds();
    const giveUp = waitInTurn();
    await untilPlaced();
    await expectEveryKeyToExpire(fixture);
    expect((await fixture.redis.zscore(lapses(), 'leasehold')) - Date.now()).to.be.within(0, 2_001);
    await giveUp();
    await until(async () => (await keysLike(/^redisson/)).length === 0);
  });

  it("keeps our entry in Java's queue when our first waiter has died", async () => {
    await javaHolds();
    await addAbsentWaiter(fixture, { life: -1 });
    const giveUp = waitInTurn();
    await untilPlaced();
    await giveUp();
  });

  it("leaves Java's waiters their places, with no TTL, when we give up", async () => {
    await javaHolds();
    const giveUp = waitInTurn();
    await untilPlaced();
    await javaWaits();
    await giveUp();
    await until(async () => (await queued()).length === 1);
    expect(await fixture.redis.zrange(lapses(), 0, -1)).to.eql([waiter]);
    expect([await fixture.redis.pttl(list()), await fixture.redis.pttl(lapses())]).to.eql([-1, -1]);
  });

  it("wakes Java's fair waiter when we force the lock open, or keep it for minHold", async () => {
    const client = fixture.client();
    const lock = client.getFairLock(fixture.name);
    await javaHolds();
    const heard = await javaWaits();
    await lock.forceUnlock();
    expect(await heard()).to.eql(['0']);
    await lock.withLock(() => {}, { minHold: MINUTE });
    expect(await heard()).to.eql(['0']);
  });

  it("stays out of Java's fair queue behind a holder of ours", async () => {
    const client = fixture.client();
    await holdApart(client, client.getFairLock(fixture.name));
    const giveUp = waitInTurn();
    await fixture.untilSubscribed();
    expect(await keysLike(/^redisson/)).to.eql([]);
    await giveUp();
  });

  for (const command of ['lrem', 'lpush']) {
    it(`writes nothing there without ${command}, and is served all the same`, async () => {
      const client = await fixture.clientWithout(command);
      await javaHolds();
      const taking = holdApart(client, client.getFairLock(fixture.name));
      await fixture.untilSubscribed();
      expect(await keysLike(/^redisson/)).to.eql([]);
      await fixture.redis.del(fixture.name);
      expect((await taking).isValid).to.equal(true);
    });
  }

  it("keeps a lock for about as long as an outsider's turn took", async () => {
    const channel = `redisson_lock__channel:{${fixture.name}}`;
    const lockOf = (client) => holdApart(client, client.getLock(fixture.name));
    await overhear(fixture, channel);
    await javaHolds();
    const taking = lockOf(fixture.client());
    await untilInLine(fixture, 1);
    // An offer that was made 300 ms ago, and taken.
    const line = lineKey(fixture);
    const header = async () => (await fixture.redis.zrangebyscore(line, 0, 0))[0].split(' ');
    const taken = [(await header())[0], 0, 0, Date.now() - 300, 0, 0, -1, 1, 0].join(' ');
    await fixture.redis.multi().zremrangebyscore(line, 0, 0).zadd(line, 0, taken).exec();
    await fixture.redis.multi().del(fixture.name).publish(channel, 0).exec();
    await taking;
    expect(Number((await header())[4])).to.be.within(290, 500);
  });

  it('makes no offer of permits where only our own clients wait', async () => {
    const semaphores = [1, 2].map(() => fixture.client().getSemaphore(fixture.name));
    await semaphores[0].trySetPermits(0);
    const taking = semaphores[1].acquire();
    await until(async () => (await fixture.channels()).includes(`redisson_sc:{${fixture.name}}`));
    await Promise.all([semaphores[0].release(), taking]);
    const heard = await overhear(fixture, `redisson_sc:{${fixture.name}}`);
    const isOnOffer = async () => {
      const [header = ''] = await fixture.redis.zrangebyscore(lineKey(fixture, 'semaphore'), 0, 0);
      return Number(header.split(' ')[7] ?? 0) > 0;
    };
    expect(await isOnOffer()).to.equal(false);

    await semaphores[1].release();
    expect([await heard(), await isOnOffer()]).to.eql([['1'], true]);
    // That subscriber never takes what it is offered.
    for (let turn = 0; turn < 10; turn++) {
      await semaphores[0].acquire({ wait: 5_000 });
      await semaphores[0].release();
    }
  });

  it("gives a multi-lock's earlier members back while Java has a later one", async () => {
    const client = fixture.client();
    const [a, b] = ['a', 'b'].map((end) => fixture.name + end);
    const heard = await overhear(fixture, `redisson_lock__channel:{${a}}`);
    await javaHolds(b);
    const taking = holdApart(client, client.getMultiLock(client.getLock(a), client.getLock(b)));
    await until(async () => (await heard()).length > 0);
    expect(await fixture.redis.exists(a)).to.equal(0);
    await fixture.redis.multi().del(b).publish(`redisson_lock__channel:{${b}}`, 0).exec();
    const { owner } = await taking;
    expect(await fixture.redis.hkeys(a)).to.eql([owner]);
    expect(await fixture.redis.exists(b)).to.equal(1);
  });
});
