import { execFileSync } from 'node:child_process';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { commandsOn, take } from './support.mjs';

const OBSERVER = fileURLToPath(new URL('children/observer.mjs', import.meta.url));
const here = { host: hostname(), pid: process.pid };

for (const topology of ['single', 'cluster', 'twemproxy']) {
  describe(`the holders of permits, on ${topology}`, () => {
    const fixture = useRedis(topology);

    it('are shown with host, start and note, whether the size is declared or stored', async () => {
      const [first, second, observer] = [fixture.client(), fixture.client(), fixture.client()];
      await first.getPermitExpirableSemaphore(`${fixture.name}stored`).trySetPermits(3);
      const check = async ([suffix, options]) => {
        const name = fixture.name + suffix;
        const [one, two] = [first, second].map((each) =>
          each.getPermitExpirableSemaphore(name, options),
        );
        const before = Date.now();
        const pair = await one.acquire({ permits: 2, note: 'pair' });
        const single = await two.acquire({ note: 'single' });
        const { kind, owners, ttl } = await until(async () => {
          const info = await observer.inspect(name);
          return info.owners.every(({ since }) => since >= before - 2) && info;
        });
        expect(kind).to.equal('semaphore');
        expect(ttl).to.be.within(1, 30_001);
        expect(owners.map(({ id, note, process }) => [id, note, process])).to.have.deep.members([
          ...pair.map((id) => [id, 'pair', here]),
          [single, 'single', here],
        ]);
        await one.release([...pair, single]);
      };
      await Promise.all(Object.entries({ declared: { permits: 3 }, stored: undefined }).map(check));
      await failsWith('KEY_CONFLICT', observer.inspect(`${fixture.name}stored`));
      await Promise.all([first.close(), second.close()]);
      const left = await fixture.onPrimaries((redis) => redis.keys('leasehold_[ht]o*'));
      // The second client's permit was released by the first, so to the second it was still held.
      expect(left.flat().filter((key) => !key.includes(second.id.slice(0, 8)))).to.eql([]);
    });
  });
}

describe('records of contention', () => {
  const fixture = useRedis();
  const ownKeys = async () =>
    (await fixture.redis.keys('*')).filter((key) => /^leasehold_(top|waiters)/.test(key));

  /** Has tasks take turns until the function that it returns is called. */
  function keepBusy(lock, tasks) {
    let isOver = false;
    const loops = Array.from({ length: tasks }, async () => {
      while (!isOver) await lock.withLock(() => sleep(1));
    });
    return () => ((isOver = true), Promise.all(loops));
  }

  it('show the waiters of a busy name, though each wait is short, and go when it calms down', async () => {
    const [a, b] = [fixture.client(), fixture.client()];
    const stops = [a, b].map((client) => keepBusy(client.getLock(fixture.name), 5));
    const processes = await until(async () => {
      const { waiters } = await a.inspect(fixture.name);
      // A task that is still unlocking when its client counts is no waiter, so some counts are low.
      const isFull = waiters.processes.filter(({ count }) => count >= 3).length === 2;
      return isFull && waiters.processes;
    });
    for (const { count, process } of processes) {
      expect(count).to.be.at.most(5);
      expect(process).to.eql(here);
    }
    await Promise.all(stops.map((stop) => stop()));
    await until(async () => (await ownKeys()).length === 0);
  });

  it('are not written for calls that meet nobody, nor for a moment of contention', async () => {
    const client = fixture.client();
    const lock = client.getLock(fixture.name);
    await Promise.all([1, 2, 3].map(() => lock.withLock(() => undefined)));
    const commands = await commandsOn(fixture);
    for (const end = performance.now() + 2_500; performance.now() < end;)
      await lock.withLock(() => undefined);
    expect(commands.length).to.be.above(0);
    expect(commands.filter((line) => /leasehold_(top|waiters)/.test(line))).to.eql([]);
  });

  it('show the waiters of semaphores and of a RedLock', async () => {
    const client = fixture.client();
    const pool = client.getPermitExpirableSemaphore(`${fixture.name}pool`, { permits: 1 });
    const red = client.getRedLock(client.getLock(`${fixture.name}red`));
    for (let count = 0; count < 4; count++) {
      for (const call of [pool.acquire(), take(client, red)]) call.catch(() => undefined);
    }
    for (const name of [pool.name, red.name]) {
      await until(async () => (await client.inspect(name)).waiters.processes[0]?.count === 3);
    }
    await client.close();
    expect(await ownKeys()).to.eql([]);
  });

  it('name the holder of a permit whose event loop is blocked', async () => {
    const client = fixture.client();
    await client
      .getPermitExpirableSemaphore(fixture.name, { permits: 1 })
      .acquire({ note: 'blocked' });
    const input = JSON.stringify({ address: fixture.deployment.address, name: fixture.name });
    expect(String(execFileSync(process.execPath, [OBSERVER, input]))).to.equal('blocked');
  });

  it("show a flight's kept result, but not what it is", async () => {
    const client = fixture.client();
    const flight = client.getSingleFlight(fixture.name);
    await Promise.all([1, 2].map(() => flight.run(() => sleep(20))));
    expect(await client.inspect(fixture.name)).not.to.have.property('keptResult');
    await flight.run(() => 'secret', { keep: 60_000 });
    const info = await client.inspect(fixture.name);
    expect(info.keptResult.bytes).to.equal('"secret"'.length);
    expect(info.keptResult.ttl).to.be.within(1, 60_000);
    expect(JSON.stringify(info)).not.to.include('secret');
  });
});
