import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from './support/fixture.mjs';

const drain = 600_000;

describe('close({ drain })', () => {
  const fixture = useRedis();

  /** Starts to close, and checks that the client is still open some round trips later. */
  async function startClosing(client) {
    const closed = client.close({ drain });
    for (let trip = 0; trip < 3; trip++) await nextTurn(await client.getLock('any').isLocked());
    return { closed };
  }

  it('waits for counted permits, whose releases work', async () => {
    const client = fixture.client();
    const semaphore = client.getSemaphore(fixture.name);
    await semaphore.trySetPermits(3);
    await semaphore.acquire(3);
    const waiter = failsWith('CLIENT_CLOSED', semaphore.acquire());
    await semaphore.addPermits(0);
    const { closed } = await startClosing(client);
    await waiter;
    await semaphore.release(2);
    await startClosing(client);
    await semaphore.release();
    await closed;
    expect(await fixture.redis.get(fixture.name)).to.equal('3');
  });

  it('waits for permits that drainPermits() took, but not if it took none', async () => {
    const [client, late] = [fixture.client(), fixture.client()];
    const semaphore = client.getSemaphore(fixture.name);
    await semaphore.trySetPermits(3);
    expect(await semaphore.drainPermits()).to.equal(3);
    expect(await late.getSemaphore(fixture.name).drainPermits()).to.equal(0);
    await late.close({ drain });
    const { closed } = await startClosing(client);
    await semaphore.release(3);
    await closed;
    expect(await fixture.redis.get(fixture.name)).to.equal('3');
  });

  it('waits for a release that an outage holds up for longer than any lease', async () => {
    const { client, proxy } = await fixture.faultyClient({
      responseTimeout: 300,
      watchdogTimeout: 300,
    });
    const semaphore = client.getSemaphore(fixture.name);
    await fixture.redis.set(fixture.name, 1);
    await until(() => semaphore.tryAcquire().catch(() => false));
    proxy.goDown();
    await failsWith('REDIS_UNAVAILABLE', semaphore.release());
    const closed = client.close({ drain });
    await sleep(1_500);
    proxy.restore();
    await closed;
    expect(await fixture.redis.get(fixture.name)).to.equal('1');
  });

  it('waits for a token lock that it has extended, though another client took it', async () => {
    const token = await fixture.client().getTokenLock(fixture.name).lock(drain);
    const client = fixture.client();
    await client.getTokenLock(fixture.name).extend(token, drain);
    const { closed } = await startClosing(client);
    expect(await client.getTokenLock(fixture.name).unlock(token)).to.equal(true);
    await closed;
  });

  it('waits for permits that it has given a new lease, whoever acquired them', async () => {
    const open = (client) => client.getPermitExpirableSemaphore(fixture.name, { permits: 3 });
    const client = fixture.client();
    const semaphore = open(client);
    const ids = [await open(fixture.client()).acquire(drain)];
    ids.push(...(await semaphore.acquire({ permits: 2 })));
    for (const id of ids) await semaphore.updateLeaseTime(id, drain);
    let closed;
    for (const id of ids.toReversed()) {
      ({ closed } = await startClosing(client));
      await semaphore.release(id);
    }
    await closed;
    expect(await open(fixture.client()).acquiredPermits()).to.equal(0);
  });

  it('still waits for a permit after thousands of token locks have run out', async () => {
    const client = fixture.client({ responseTimeout: 60_000 });
    const semaphore = client.getSemaphore(fixture.name);
    await semaphore.release();
    await semaphore.acquire();
    const tryLock = (name) =>
      client
        .getTokenLock(name)
        .tryLock(0, 500)
        .catch(() => null);
    for (let taken = 0, round = 0; taken <= 10_000; round++) {
      const names = Array.from({ length: 250 }, (_, at) => `token ${round} ${at}`);
      taken += (await Promise.all(names.map(tryLock))).filter(Boolean).length;
      if (round === 10) await sleep(500);
    }
    await sleep(500);
    const { closed } = await startClosing(client);
    await semaphore.release();
    await closed;
  });

  it('waits for an expirable permit and a token lock, whose releases work', async () => {
    const client = fixture.client();
    const semaphore = client.getPermitExpirableSemaphore(`${fixture.name}permits`);
    const lock = client.getTokenLock(fixture.name);
    await semaphore.trySetPermits(1);
    const [id, token] = [await semaphore.acquire(drain), await lock.lock(drain)];
    const { closed } = await startClosing(client);
    await semaphore.release(id);
    await startClosing(client);
    expect(await lock.unlock(token)).to.equal(true);
    await closed;
    expect(await fixture.redis.get(semaphore.name)).to.equal('1');
  });

  it('waits for a token lock no longer than its lease, and for a permit no longer than told', async () => {
    const [first, second] = [fixture.client(), fixture.client()];
    await first.getTokenLock(`${fixture.name}token`).lock(1_000);
    await second.getSemaphore(fixture.name).release();
    await second.getSemaphore(fixture.name).acquire();
    await Promise.all([first.close({ drain }), second.close({ drain: 50 })]);
    await failsWith('CLIENT_CLOSED', second.getSemaphore(fixture.name).release());
  });

  const holders = {
    withLock: (client, work) => client.getLock(fixture.name).withLock(work),
    'a helper in its thread': (client, work) =>
      client.thread(async () => {
        const [hold] = await Promise.all([client.getLock(fixture.name).lock()]);
        await work().finally(() => hold.release());
      }),
    async withPermit(client, work) {
      const semaphore = client.getPermitExpirableSemaphore(fixture.name);
      await semaphore.trySetPermits(1);
      await semaphore.withPermit(work);
    },
  };
  for (const [how, hold] of Object.entries(holders)) {
    it(`lets one that holds by ${how} take permits and token locks too`, async () => {
      const client = fixture.client();
      const [semaphore, lock] = [
        client.getSemaphore(`${fixture.name}s`),
        client.getTokenLock(`${fixture.name}t`),
      ];
      let closed;
      await hold(client, async () => {
        ({ closed } = await startClosing(client));
        await semaphore.trySetPermits(1);
        await failsWith(
          'CLIENT_CLOSED',
          client.thread(() => semaphore.acquire()),
        );
        await semaphore.acquire();
        expect(await lock.unlock(await lock.lock(drain))).to.equal(true);
        await semaphore.release();
      });
      await closed;
    });
  }

  it("rejects a holder's wait when the time is up", async () => {
    await fixture.client().getLock(`${fixture.name}taken`).lock();
    const client = fixture.client();
    await client.getLock(fixture.name).lock();
    const waits = [client.getLock(`${fixture.name}taken`)].flatMap((lock) => [
      lock,
      client.getMultiLock(lock),
    ]);
    const rejected = waits.map((lock) => failsWith('CLIENT_CLOSED', lock.lock()));
    await client.close({ drain: 100 });
    await Promise.all(rejected);
  });

  it("under explicit re-entry, lets a token's holder take a lock", async () => {
    const client = fixture.client({ reentry: 'explicit' });
    const lock = client.getTokenLock(fixture.name);
    const token = await lock.lock(drain);
    const { closed } = await startClosing(client);
    expect(await client.getLock(`${fixture.name}more`).withLock(() => 'done')).to.equal('done');
    await lock.unlock(token);
    await closed;
  });

  it('under explicit re-entry, admits calls for what it does not hold, while its first holds last', async () => {
    const client = fixture.client({ reentry: 'explicit' });
    const [order, stock, next] = ['order', 'stock', 'next'].map((each) =>
      client.getLock(fixture.name + each),
    );
    let finish, finishStock, closed, stocked;
    const ordered = order.withLock(async () => {
      ({ closed } = await startClosing(client));
      stocked = stock.withLock(() => new Promise((resolve) => (finishStock = resolve)));
      await new Promise((resolve) => (finish = resolve));
    });
    await until(() => finishStock);
    await failsWith('CLIENT_CLOSED', order.withLock(expect.fail));
    finish();
    await ordered;
    await failsWith('CLIENT_CLOSED', next.withLock(expect.fail));
    finishStock();
    await Promise.all([stocked, closed]);
  });
});
