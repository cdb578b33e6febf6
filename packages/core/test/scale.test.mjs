import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from './support/fixture.mjs';

const child = (file) => new URL(`children/${file}.mjs`, import.meta.url);

describe('under load', () => {
  const fixture = useRedis();

  /** Lists the commands that a proxied client sends from now on. */
  function recordCommands(proxy) {
    const commands = [];
    proxy.onRequest = (text) => {
      for (const [, command] of text.matchAll(/\*\d+\r\n\$\d+\r\n(\w+)\r\n/g))
        commands.push(command);
    };
    return commands;
  }

  async function countWithFourProcesses(locked) {
    const input = { locked, tasks: 5, updates: 1_000 };
    const workers = Array.from({ length: 4 }, () => fixture.fork(child('incrementer'), input));
    await Promise.all(workers.map((worker) => once(worker, 'message')));
    const exits = workers.map((worker) => (worker.send('go'), once(worker, 'exit')));
    expect((await Promise.all(exits)).map(([code]) => code)).to.deep.equal([0, 0, 0, 0]);
    return Number(await fixture.redis.get(`${fixture.name}counter`));
  }

  it('loses none of 4,000 updates by four processes', async () => {
    expect(await countWithFourProcesses(true)).to.equal(4_000);
  });

  it('loses some of those updates when the lock is taken out', async () => {
    expect(await countWithFourProcesses(false)).to.be.below(4_000);
  });

  it('sends nothing but the heartbeat while 100 waiters wait for two seconds', async () => {
    const hold = await fixture.client().getLock(fixture.name).lock();
    const { client, proxy } = await fixture.faultyClient();
    const commands = recordCommands(proxy);
    const waiters = Array.from({ length: 100 }, () =>
      client.getLock(fixture.name).withLock(() => 1),
    );
    // The first heartbeat shows that subscribing, and the attempt after it, are over.
    await until(() => commands.includes('ping'));
    await until(async () =>
      (await fixture.redis.hvals(`leasehold_waiters:{${fixture.name}}`))
        .join()
        .includes('"count":100'),
    );
    commands.length = 0;
    expect(await fixture.client().getLock(fixture.name).tryLock(2_000)).to.equal(false);
    expect(new Set(commands)).to.deep.equal(new Set(['ping']));
    await hold.release();
    expect(await Promise.all(waiters)).to.have.length(100);
  });

  it('shares script calls among the requests of one tick, and among renewals', async () => {
    const { client, proxy } = await fixture.faultyClient({ watchdogTimeout: 3_000 });
    const commands = recordCommands(proxy);
    const locks = Array.from({ length: 1_024 }, (_, i) => client.getLock(fixture.name + i));
    const holds = await Promise.all(locks.map((lock) => lock.lock()));
    expect(commands.splice(0).length).to.be.within(2, 32);
    expect(await fixture.client().getLock(`${fixture.name}0`).tryLock(3_100)).to.equal(false);
    expect(holds.filter((hold) => !hold.isValid)).to.deep.equal([]);
    expect(commands.length).to.be.within(4, 100);
  });

  it('serves local waiters in order, handing over without a publish', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    const [first] = await Promise.all([lock.lock()]);
    const waiters = Array.from({ length: 50 }, () => lock.lock());
    await fixture.untilSubscribed();
    expect(await lock.tryLock(50)).to.equal(false);
    await first.release();
    // The release has answered, and Redis already has the next owner.
    const [owner] = await fixture.redis.hkeys(fixture.name);
    expect((await waiters[0]).owner).to.equal(owner);
    for (const waiter of waiters) await (await waiter).release();
    expect(await fixture.redis.exists(fixture.name)).to.equal(0);
  });

  it('lets a distant process in while local tasks keep handing over', async () => {
    const busy = fixture.client().getLock(fixture.name);
    let running = true;
    let turns = 0;
    const tasks = Array.from({ length: 8 }, async () => {
      while (running) await busy.withLock(() => nextTurn(++turns));
    });
    const { client, proxy } = await fixture.faultyClient();
    proxy.onRequest = (_, { requests }) => {
      requests.hold();
      setTimeout(() => requests.resume(), 15);
    };
    await until(() => turns > 20);
    try {
      for (let i = 0; i < 3; i++)
        await client.getLock(fixture.name).withLock(() => 1, { wait: 15_000 });
    } finally {
      running = false;
      await Promise.all(tasks);
    }
  });

  for (const scenario of ['cycles', 'handOverHand', 'timeouts']) {
    it(`keeps a flat heap, and no timer or listener, over thousands of ${scenario}`, async () => {
      await fixture.client().getLock(fixture.name).lock();
      const worker = fixture.fork(
        child('heap'),
        { scenario, rounds: 600 },
        { execArgv: ['--expose-gc'] },
      );
      const [report] = await once(worker, 'message');
      // Keeping even one small object for each call would cost several times this.
      expect(report.bytesPerCall).to.be.below(16);
      expect(report).to.include({ timers: 0, listeners: 0 });
      await until(async () => (await fixture.channels()).length === 0);
    });
  }
});
