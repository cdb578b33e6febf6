import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, LOOPBACK, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';

describe('RedLock', () => {
  const servers = [useRedis(), useRedis(), useRedis()];
  const [first, second, third] = servers;
  beforeEach(() => (second.name = third.name = first.name));

  const over = (clients) =>
    clients[0].getRedLock(...clients.map((client) => client.getLock(first.name)));
  const direct = (options) => over(servers.map((server) => server.client(options)));
  async function faulty(options) {
    const links = await Promise.all(servers.map((server) => server.faultyClient(options)));
    const clients = links.map(({ client }) => client);
    return { red: over(clients), clients, proxies: links.map(({ proxy }) => proxy) };
  }
  /** Which servers have the lock, such as '110'. */
  const taken = async () =>
    (await Promise.all(servers.map(({ redis }) => redis.exists(first.name)))).join('');
  const untilTaken = (pattern) => until(async () => (await taken()) === pattern);
  const holdOn = (server) => server.client().getLock(first.name).lock();

  async function countUnder(locks, rounds) {
    let count = 0;
    const increment = async () => {
      const seen = count;
      await sleep(1);
      count = seen + 1;
    };
    await Promise.all(
      locks.map(async (lock) => {
        for (let round = 0; round < rounds; round++) await lock.withLock(increment);
      }),
    );
    return count;
  }

  describe('acquiring', () => {
    it('takes every server, excludes others, and frees every server', async () => {
      const red = direct();
      expect(await red.tryLock()).to.equal(true);
      await untilTaken('111');
      expect(await direct().tryLock()).to.equal(false);
      await red.unlock();
      await untilTaken('000');
    });

    it('needs only a majority, and gives a minority back', async () => {
      await holdOn(first);
      const red = direct();
      expect(await red.withLock(taken)).to.equal('111');
      await holdOn(second);
      expect(await red.tryLock({ minHold: 60_000 })).to.equal(false);
      await untilTaken('110');
    });

    for (const fault of ['goDown', 'silence']) {
      it(`works at once with a minority that suffers ${fault}`, async () => {
        // Waiting for the third server would outlast the test.
        const { red, proxies } = await faulty({ responseTimeout: 120_000 });
        const rival = await faulty({ responseTimeout: 120_000 });
        for (const proxy of [proxies[2], rival.proxies[2]]) proxy[fault]();
        const hold = await red.lock();
        expect(await red.withLock(() => 'inside')).to.equal('inside');
        await hold.extend(60_000);
        expect(await rival.red.tryLock(50)).to.equal(false);
        await red.unlock();
        expect(await taken()).to.equal('000');
        for (const proxy of [proxies[2], rival.proxies[2]]) proxy.restore();
        await red.withLock(() => untilTaken('111'));
        await untilTaken('000');
      });

      it(`reports a majority that suffers ${fault} as an outage`, async () => {
        const { red, proxies } = await faulty({ responseTimeout: 300 });
        for (const proxy of proxies.slice(1)) proxy[fault]();
        await failsWith('REDIS_UNAVAILABLE', red.tryLock(100));
        const granted = red.lock();
        for (const proxy of proxies) proxy.restore();
        await (await granted).release();
        await untilTaken('000');
      });
    }

    it('works without a server that it never reached, but not without two', async () => {
      const nowhere = async () =>
        first.client({ redis: `redis://${LOOPBACK}:${await freePort()}`, responseTimeout: 200 });
      const [a, b] = [first.client(), second.client()];
      expect(await over([a, b, await nowhere()]).withLock(taken)).to.equal('110');
      const hopeless = over([a, await nowhere(), await nowhere()]);
      await Promise.all([1, 2, 3].map(() => failsWith('REDIS_UNAVAILABLE', hopeless.lock())));
      await untilTaken('000');
    });

    it('waits without polling, and without keeping a minority', async () => {
      const holds = [await holdOn(first), await holdOn(second)];
      const { red, clients, proxies } = await faulty();
      const letGo = new Promise((resolve) => clients[2].once('released', resolve));
      const granted = red.lock();
      await Promise.all([letGo, first.untilSubscribed(), second.untilSubscribed()]);
      let scripts = 0;
      for (const proxy of proxies) proxy.onRequest = (text) => (scripts += /eval/i.test(text));
      await sleep(600);
      // The attempt that follows each subscription may still have been on its way.
      expect(scripts).to.be.at.most(2);
      expect(await taken()).to.equal('110');
      await holds[1].release();
      expect((await granted).isValid).to.equal(true);
    });

    it('serves many rivals one at a time', async () => {
      const locks = [direct(), direct(), direct(), direct()].flatMap((red) => Array(5).fill(red));
      expect(await countUnder(locks, 5)).to.equal(100);
      await untilTaken('000');
    });

    it('resolves split votes with a server down', async () => {
      const rivals = await Promise.all([faulty(), faulty(), faulty()]);
      for (const { proxies } of rivals) proxies[2].goDown();
      // Each of two rivals gets one of the two servers that are left.
      const [left, right] = rivals.map(({ proxies }) => proxies);
      left[1].silence();
      right[0].silence();
      const split = Promise.all(
        [0, 1].map((i) => new Promise((resolve) => rivals[i].clients[i].once('acquired', resolve))),
      );
      const pair = countUnder([rivals[0].red, rivals[1].red], 1);
      await split;
      left[1].restore();
      right[0].restore();
      expect(await pair).to.equal(2);
      expect(
        await countUnder(
          rivals.flatMap(({ red }) => [red, red, red]),
          5,
        ),
      ).to.equal(45);
    });

    it('ends a wait on abort, on close and at its deadline, wherever it is in line', async () => {
      await direct().lock();
      await untilTaken('111');
      const clients = servers.map((server) => server.client());
      const red = over(clients);
      const controller = new AbortController();
      const stopped = red.lock({ signal: controller.signal }).catch((error) => error);
      const closed = [1, 2].map(() => failsWith('CLIENT_CLOSED', red.lock()));
      await failsWith('LOCK_TIMEOUT', red.lock({ wait: 50 }));
      controller.abort('enough');
      expect(await stopped).to.equal('enough');
      await clients[0].close();
      await Promise.all(closed);
      for (const server of servers) await until(async () => (await server.channels()).length === 0);
    });

    describe('over read-write locks, with a local rival in line', () => {
      function sides() {
        const clients = servers.map((server) => server.client());
        const locks = clients.map((client) => client.getReadWriteLock(first.name));
        const [client] = clients;
        const read = client.getRedLock(...locks.map((lock) => lock.readLock()));
        const write = client.getRedLock(...locks.map((lock) => lock.writeLock()));
        const queueFor = (red) => client.thread(() => red.withLock(() => 'rival'));
        return { read, write, queueFor };
      }

      it('lets a writer read', async () => {
        const { read, write, queueFor } = sides();
        let rival;
        const result = await write.withLock(() => {
          rival = queueFor(read);
          return read.withLock(() => 'read');
        });
        expect([result, await rival]).to.deep.equal(['read', 'rival']);
      });

      it('refuses a reader that asks to write', async () => {
        const { read, write, queueFor } = sides();
        let rival;
        await read.withLock(async () => {
          await untilTaken('111');
          rival = queueFor(write);
          await failsWith('LOCK_ALREADY_HELD', write.lock());
        });
        expect(await rival).to.equal('rival');
      });
    });

    it("passes on a majority's own error", async () => {
      await first.redis.set(first.name, 'data');
      const red = direct();
      expect(await red.withLock(() => 'inside')).to.equal('inside');
      await second.redis.set(first.name, 'data');
      await failsWith('KEY_CONFLICT', red.lock());
      await untilTaken('110');
    });
  });

  describe('holding', () => {
    it('adopts a late grant, outlives one loss, and is lost with the second', async () => {
      const { red, clients, proxies } = await faulty({ watchdogTimeout: 1500 });
      proxies[2].silence();
      const hold = await red.lock();
      const adopted = new Promise((resolve) => clients[2].once('acquired', resolve));
      proxies[2].restore();
      await adopted;
      const lostOne = new Promise((resolve) => clients[0].once('lost', resolve));
      await first.redis.del(first.name);
      await lostOne;
      expect(hold.isValid).to.equal(true);
      expect(await red.withLock(() => third.redis.hvals(first.name))).to.deep.equal(['2']);
      await second.redis.del(first.name);
      expect((await aborted(hold.signal)).code).to.equal('LOCK_LOST');
      await failsWith('LOCK_LOST', red.tryLock());
      await failsWith('LOCK_LOST', red.unlock());
      expect(await taken()).to.equal('000');
    });

    it('tells a holder that is cut off from a majority before a rival gets in', async () => {
      const { red, proxies } = await faulty({ watchdogTimeout: 1000 });
      const { signal } = await red.lock();
      for (const proxy of proxies.slice(1)) proxy.silence();
      expect(await direct().withLock(() => signal.aborted)).to.equal(true);
    });

    it('counts a lease from when it was asked for', async () => {
      const { red, proxies } = await faulty();
      const links = proxies.flatMap((proxy) => [...proxy.links]);
      await red.withLock(() => untilTaken('111'));
      await untilTaken('000');
      for (const link of links) link.replies.hold();
      const granted = red.lock(1200);
      await sleep(400);
      for (const link of links) link.resume();
      const hold = await granted;
      await until(async () => (await taken()).replaceAll('0', '').length < 2);
      expect(hold.isValid).to.equal(false);
    });

    it('fails an unlock that no majority confirms', async () => {
      const { red, proxies } = await faulty({ responseTimeout: 500 });
      const hold = await red.lock();
      for (const proxy of proxies.slice(1)) proxy.goDown();
      await failsWith('REDIS_UNAVAILABLE', hold.release());
      for (const proxy of proxies) proxy.restore();
      await untilTaken('000');
    });

    it('has parallel branches under a hold take turns', async () => {
      const red = direct();
      expect(await red.withLock(() => countUnder([red, red, red], 5))).to.equal(15);
      await untilTaken('000');
    });

    it('keeps a majority for minHold', async () => {
      await direct().withLock(() => undefined, { minHold: 60_000 });
      expect(await direct().tryLock()).to.equal(false);
    });

    it('can be a member of a multi-lock', async () => {
      const client = first.client();
      const [red, single] = [direct(), client.getLock(`${first.name}z`)];
      const multi = client.getMultiLock(single, red);
      const inside = () => red.withLock(() => single.getHoldCount());
      expect(await multi.withLock(inside, { lease: 10_000 })).to.equal(1);
      await untilTaken('000');
    });
  });

  it('refuses bad members, but not those that merely share a server', async () => {
    const client = first.client();
    const [a, b, c] = [...'abc'].map((letter) => client.getLock(first.name + letter));
    const cases = [
      [[], 'at least one lock'],
      [[a, null], 'locks[1]'],
      [[a, client.getMultiLock(b, c)], 'locks[1]'],
      [[a, b, a], 'locks[2] repeats'],
      [[a, first.client().getLock(a.name)], 'locks[1] repeats'],
    ];
    for (const [locks, words] of cases) {
      const error = await failsWith('INVALID_ARGUMENT', () => client.getRedLock(...locks));
      expect(error.message).to.include(words);
    }
    expect(await client.getRedLock(a, b, c).tryLock()).to.equal(true);
  });
});
