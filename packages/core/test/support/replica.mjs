import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';

/** Resolves once a WAIT is blocking a client of this primary. */
export const untilWaiting = (primary) =>
  until(async () => /blocked_clients:[1-9]/.test(await primary.call('info', 'clients')));

/** Gives the fixture's single server a replica, for the enclosing `describe`. */
export function useReplica(fixture) {
  const pair = {
    primary: undefined,
    replica: undefined,

    /** The replica stays connected and has everything so far, but takes nothing more. */
    async freezeReplica() {
      await pair.primary.call('incr', 'barrier');
      expect(await pair.primary.call('wait', 1, 20_000)).to.equal(1);
      pair.replica.signal('SIGSTOP');
      fixture.defer(pair.thaw);
    },

    thaw: () => pair.replica.signal('SIGCONT'),

    untilWaitingForReplica: () => untilWaiting(pair.primary),
  };

  before(async () => {
    const primary = (pair.primary = await fixture.deployment.primaryOf());
    await primary.call('config', 'set', 'repl-diskless-sync-delay', 0);
    pair.replica = await RedisServer.start(['--replicaof', primary.host, String(primary.port)]);
    await until(async () => (await primary.call('info', 'replication')).includes('state=online'));
  });
  after(() => pair.replica.stop());
  return pair;
}
