import { once } from 'node:events';
import { Agent, createServer, get } from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { listen, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from './support/fixture.mjs';

/** Work that notices if it is ever run by two callers at once. */
function criticalSection() {
  let inside = 0;
  const section = async () => {
    section.most = Math.max(section.most, ++inside);
    await sleep(1);
    inside--;
    section.runs++;
  };
  return Object.assign(section, { most: 0, runs: 0 });
}

describe('threads', () => {
  const fixture = useRedis();
  let client, name, lock, section;
  beforeEach(() => {
    client = fixture.client();
    name = fixture.name;
    lock = client.getLock(name);
    section = criticalSection();
  });

  const counts = async () => Object.values(await fixture.redis.hgetall(name)).map(Number);
  const guarded = async () => {
    await lock.lock();
    await section();
    await lock.unlock();
  };
  const take = async (key) => {
    await client.getLock(key).lock();
  };
  const takeApart = () => client.thread(() => lock.lock());
  const give = async (key) => {
    await client.getLock(key).unlock();
  };

  describe('a hold belongs to the function that awaited it', () => {
    it('counts lock(); lock() as 2', async () => {
      await lock.lock();
      await lock.lock();
      expect(await counts()).to.deep.equal([2]);
      expect(await lock.getHoldCount()).to.equal(2);
      await lock.unlock();
      expect(await counts()).to.deep.equal([1]);
      await lock.unlock();
      expect(await counts()).to.deep.equal([]);
    });

    it('lets a nested function re-enter through a new lock object', async () => {
      const nested = async () => {
        await nextTurn();
        expect(await client.getLock(name).tryLock()).to.equal(true);
        expect(await counts()).to.deep.equal([2]);
        await client.getLock(name).unlock();
      };
      expect(await lock.tryLock()).to.equal(true);
      await nested();
      await lock.unlock();
      await lock.withLock(nested);
      expect(await counts()).to.deep.equal([]);
    });

    it('unlocks through another object of the same name, but not of another client', async () => {
      await client.getLock(name).lock();
      await failsWith('LOCK_NOT_HELD', fixture.client().getLock(name).unlock());
      await client.getLock(name).unlock();
      expect(await counts()).to.deep.equal([]);
    });

    it('gives each outermost hold a new thread id', async () => {
      const owners = [await lock.withLock((h) => h.owner), await lock.withLock((h) => h.owner)];
      expect(owners[0]).to.match(new RegExp(`^${client.id}:\\d+$`));
      expect(owners[1]).to.not.equal(owners[0]);
    });

    it('excludes 200 concurrent HTTP requests on keep-alive sockets', async () => {
      const server = createServer(async (_, response) => {
        await lock.lock();
        // Answering early puts the socket's next request inside this one's hold.
        response.end();
        await section();
        await lock.unlock();
      });
      const port = await listen(server);
      const agent = new Agent({ keepAlive: true, maxSockets: 20 });
      fixture.defer(() => server.close() && agent.destroy());
      const request = async () =>
        (await once(get({ host: '127.0.0.1', port, agent }), 'response'))[0].resume();
      await Promise.all(Array.from({ length: 200 }, request));
      await until(() => section.runs === 200);
      expect(section.most).to.equal(1);
    });

    it('excludes overlapping setInterval ticks', async () => {
      const ticks = [];
      const interval = setInterval(async () => {
        if (ticks.length === 30) return clearInterval(interval);
        const tick = { done: false };
        ticks.push(tick);
        await lock.lock();
        await Promise.all([section(), sleep(4)]).then(section);
        await lock.unlock();
        tick.done = true;
      }, 1);
      await until(() => ticks.length === 30 && ticks.every((tick) => tick.done));
      expect(section.most).to.equal(1);
    });

    it('excludes a parent and a task that it started before either held the lock', async () => {
      for (const delay of [() => undefined, () => sleep(2)]) {
        const task = (async () => {
          await delay();
          await guarded();
        })();
        await lock.lock();
        for (let i = 0; i < 5; i++) await section();
        await lock.unlock();
        await task;
      }
      expect(section).to.include({ most: 1, runs: 12 });
    });

    it("does not let a helper's caller re-enter", async () => {
      await take(name);
      expect(await lock.tryLock()).to.equal(false);
    });

    it('does not let a task outlive the hold it started under', async () => {
      let resume, task;
      await lock.withLock(() => {
        task = new Promise((resolve) => (resume = resolve)).then(() => lock.tryLock());
      });
      await lock.lock();
      resume();
      expect(await task).to.equal(false);
    });

    it('binds a grant that is awaited long after it arrived, and only to its first awaiter', async () => {
      const pending = lock.lock();
      await until(async () => (await counts()).length === 1);
      const awaiter = async () => {
        await pending;
        return lock.hold !== undefined;
      };
      expect(await Promise.all([awaiter(), awaiter()])).to.deep.equal([true, false]);
    });

    it('binds nothing when the lock is refused', async () => {
      await takeApart();
      expect(await lock.tryLock()).to.equal(false);
      expect(lock.hold).to.equal(undefined);
      await failsWith('LOCK_NOT_HELD', lock.unlock());
    });

    it('keeps many holds of one function apart', async () => {
      const names = Array.from({ length: 300 }, (_, i) => name + i);
      for (const each of names) await client.getLock(each).lock();
      for (const each of names.filter((_, i) => i % 2)) await client.getLock(each).unlock();
      for (const each of names.slice(0, 50)) await client.getLock(`${each}b`).lock();
      const held = names.map((each) => client.getLock(each).hold?.name);
      expect(held).to.deep.equal(names.map((each, i) => (i % 2 ? undefined : each)));
    });
  });

  describe('parallel branches under a hold', () => {
    it('exclude each other on another name', async () => {
      await client
        .getLock(`${name}outer`)
        .withLock(() => Promise.all([guarded(), guarded(), guarded()]));
      expect(section).to.include({ most: 1, runs: 3 });
    });

    it('take turns when they re-enter, at every depth', async () => {
      const branch = () => lock.withLock(() => Promise.all([guarded(), guarded()]));
      await lock.withLock(() => Promise.all([branch(), branch(), guarded()]));
      expect(section).to.include({ most: 1, runs: 5 });
      expect(await counts()).to.deep.equal([]);
    });

    it('give up on a turn by their wait or signal', async () => {
      await lock.withLock(async () => {
        await take(name);
        expect(await lock.tryLock()).to.equal(false);
        expect(await lock.tryLock(20)).to.equal(false);
        const error = await lock.lock({ signal: AbortSignal.timeout(20) }).catch((e) => e);
        expect(error.name).to.equal('TimeoutError');
        await give(name);
        expect(await lock.tryLock()).to.equal(true);
        await lock.unlock();
      });
      expect(await counts()).to.deep.equal([]);
    });

    it('still exclude each other when their parent lets go first', async () => {
      await lock.lock();
      const branches = [guarded(), guarded(), guarded()];
      await lock.unlock();
      await Promise.all(branches);
      expect(section).to.include({ most: 1, runs: 3 });
      expect(await counts()).to.deep.equal([]);
    });
  });

  describe('client.thread', () => {
    it('inherits no hold', async () => {
      await lock.lock();
      await client.thread(async () => {
        expect(await client.getLock(name).tryLock()).to.equal(false);
        await failsWith('LOCK_NOT_HELD', lock.unlock());
      });
      await lock.unlock();
    });

    it('lets helpers lock and unlock by name', async () => {
      const job = async () => {
        await take(name);
        expect(await lock.isHeldByCurrentThread()).to.equal(true);
        await section();
        await give(name);
      };
      await Promise.all(Array.from({ length: 10 }, () => client.thread(job)));
      expect(section).to.include({ most: 1, runs: 10 });
    });

    it('does not turn a helper-taken hold into re-entry', () =>
      client.thread(async () => {
        await take(name);
        expect(await lock.tryLock()).to.equal(false);
      }));

    it('unlocks the oldest hold first', () =>
      client.thread(async () => {
        const first = await lock.lock(200).then((hold) => hold);
        await aborted(first.signal);
        await take(name);
        await failsWith('LOCK_LOST', give(name));
        expect(await counts()).to.deep.equal([1]);
        await give(name);
        expect(await counts()).to.deep.equal([]);
      }));

    it("keeps its holds from an outsider's unlock()", async () => {
      await client.thread(() => lock.lock().then(() => undefined));
      await failsWith('LOCK_NOT_HELD', lock.unlock());
    });
  });

  describe('unlocking from elsewhere', () => {
    it('works through the Hold, once', async () => {
      const [hold] = await Promise.all([lock.lock()]);
      await client.thread(() => hold.release());
      await take(name);
      await hold.release();
      expect(await counts()).to.deep.equal([1]);
    });

    it('explains who may unlock or re-enter only when this client holds the name', async () => {
      expect((await failsWith('LOCK_NOT_HELD', give(name))).message).to.not.include('await');
      await takeApart();
      expect((await failsWith('LOCK_NOT_HELD', give(name))).message).to.include('direct `await`');
      const timeout = await failsWith('LOCK_TIMEOUT', lock.lock({ wait: 10 }));
      expect(timeout.message).to.include('{ hold }');
    });
  });

  describe('a lost hold', () => {
    it('refuses re-entry until a watchdog hold is unlocked', async () => {
      await lock.lock();
      await fixture.redis.del(name);
      await failsWith('LOCK_LOST', lock.lock());
      await failsWith('LOCK_LOST', lock.tryLock());
      expect(await counts()).to.deep.equal([]);
      await failsWith('LOCK_LOST', lock.unlock());
      expect(await lock.tryLock()).to.equal(true);
    });

    it('refuses re-entry while a withLock with a fixed lease runs', async () => {
      let nested;
      const work = async ({ signal }) => {
        await aborted(signal);
        nested = await lock.tryLock(1_000).catch((error) => error.code);
      };
      await failsWith('LOCK_LOST', lock.withLock(work, { lease: 200 }));
      expect(nested).to.equal('LOCK_LOST');
    });

    it('lets a call compete again after a bare fixed lease has run out', async () => {
      const first = await lock.lock(200);
      await aborted(first.signal);
      const second = await lock.lock();
      expect(second.owner).to.not.equal(first.owner);
      expect(first.isValid).to.equal(false);
      await client.getLock(name).unlock();
      expect(await counts()).to.deep.equal([]);
    });

    it('throws LOCK_LOST from an unlock by name, after other locks came and went', async () => {
      const hold = await lock.lock(200);
      await aborted(hold.signal);
      await client.getLock(`${name}other`).lock();
      await client.getLock(`${name}other`).unlock();
      await failsWith('LOCK_LOST', client.getLock(name).unlock());
    });

    it('fails branches that wait for their turn', async () => {
      await lock.lock();
      await take(name);
      async function lose() {
        await fixture.redis.del(name);
        expect(await lock.getHoldCount()).to.equal(0);
      }
      await Promise.all([failsWith('LOCK_LOST', lock.lock()), lose()]);
    });
  });

  describe('lock.hold', () => {
    it('reaches a timer started under a hold, unless client.thread wraps it', async () => {
      const tick = (wrap) =>
        new Promise((resolve) => wrap(() => setTimeout(() => resolve(lock.hold))));
      await lock.withLock(async (hold) => {
        expect(await tick((start) => start())).to.equal(hold);
        expect(await tick((start) => client.thread(start))).to.equal(undefined);
      });
    });

    it('never reaches event and abort listeners', async () => {
      const seen = [];
      for (const event of ['acquiring', 'acquired', 'lost'])
        client.on(event, () => seen.push(lock.hold));
      await lock.withLock(async () => {
        const inner = await client.getLock(`${name}inner`).lock(200);
        inner.signal.addEventListener('abort', () => seen.push(lock.hold));
        await aborted(inner.signal);
      });
      expect(seen).to.deep.equal(Array(6).fill(undefined));
    });
  });
});
