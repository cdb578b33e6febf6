import { Locked } from '@leasehold/core';
import { expect } from 'chai';
import { KINDS } from './long/support.mjs';
import { failsWith, useRedis } from './support/fixture.mjs';

const minHold = 600_000;

describe('minHold with no wait', () => {
  const fixture = useRedis();
  const kinds = {
    ...Object.fromEntries(Object.entries(KINDS).filter(([kind]) => kind !== 'read')),
    multi: (client, name) => client.getMultiLock(client.getLock(name), client.getLock(`${name}b`)),
    red: (client, name) => client.getRedLock(client.getLock(name)),
  };
  const forms = {
    withLock: (lock, job) => lock.withLock(job, { minHold }),
    async lock(lock, job) {
      const hold = await lock.lock({ minHold });
      job();
      await hold.release();
    },
    '@Locked': (lock, job) => Locked(() => lock, { minHold })(job, { kind: 'method' })(),
  };

  for (const [form, call] of Object.entries(forms)) {
    it(`runs a tick once on three replicas, through ${form}`, async () => {
      const replicas = [fixture.client(), fixture.client(), fixture.client()];
      for (const [kind, lockOf] of Object.entries(kinds)) {
        let runs = 0;
        const job = () => void runs++;
        const tick = (client) => call(lockOf(client, fixture.name + kind), job);
        const results = await Promise.allSettled(replicas.map(tick));
        const codes = results.map(({ reason }) => reason?.code);
        expect(codes, kind).to.have.members([undefined, 'LOCK_TIMEOUT', 'LOCK_TIMEOUT']);
        const { message } = results.find(({ reason }) => reason).reason;
        expect(message, kind).to.include('would run the same tick again');
        expect(runs, kind).to.equal(1);
      }
    });
  }

  it('still waits when it is told to', async () => {
    const lock = fixture.client().getLock(fixture.name);
    await lock.withLock(() => undefined, { minHold: 200 });
    expect(await lock.withLock(() => 'ran', { minHold: 200, wait: 60_000 })).to.equal('ran');
    await lock.withLock(() => undefined, { minHold, wait: Infinity });
    const { message } = await failsWith(
      'LOCK_TIMEOUT',
      lock.withLock(expect.fail, { minHold, wait: 20 }),
    );
    expect(message).to.include('still taken after 20 ms');
  });
});
