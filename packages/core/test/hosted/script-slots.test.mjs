import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';

// After one such call, Valkey 9.1.0 fails every script on that node until it restarts.
describe("a client's first request to a sharded address", () => {
  const fixture = useRedis('sharded');
  const FIRST_CALLS = {
    lock: (client, name) => client.getLock(name).tryLock(1_000),
    'fair lock': (client, name) => client.getFairLock(name).tryLock(1_000),
    'read lock': (client, name) => client.getReadWriteLock(name).readLock().tryLock(1_000),
    'write lock': (client, name) => client.getReadWriteLock(name).writeLock().tryLock(1_000),
    permit: (client, name) =>
      client.getPermitExpirableSemaphore(name, { permits: 1 }).tryAcquire(1_000),
    async semaphore(client, name) {
      await fixture.client().getSemaphore(name).trySetPermits(1);
      return client.getSemaphore(name).tryAcquire(1, 1_000);
    },
  };

  for (const [kind, take] of Object.entries(FIRST_CALLS)) {
    it(`makes no call across slots in its script, for a ${kind} with a stray brace`, async () => {
      const [server] = fixture.deployment.servers;
      await server.call('config', 'resetstat');
      for (const odd of ['a{b', 'a}b', 'a{}b']) {
        expect(await take(fixture.client(), fixture.name + odd), odd).to.be.ok;
      }
      const stats = await server.call('info', 'commandstats');
      expect(stats).to.include('cmdstat_exists:');
      expect(stats).not.to.match(/^cmdstat_exists:.*rejected_calls=[1-9]/m);
    });
  }
});
