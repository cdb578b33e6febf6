import { AsyncResource } from 'node:async_hooks';
import { useRedis } from '../../support/fixture.mjs';

const single = (get) => (clients, name) => get(clients[0], name);

const MAKERS = {
  plain: single((client, name) => client.getLock(name)),
  fair: single((client, name) => client.getFairLock(name)),
  fenced: single((client, name) => client.getFencedLock(name)),
  read: single((client, name) => client.getReadWriteLock(name).readLock()),
  write: single((client, name) => client.getReadWriteLock(name).writeLock()),
  multi: single((client, name) =>
    client.getMultiLock(client.getLock(`${name}a`), client.getLock(`${name}b`)),
  ),
  red: (clients, name) => clients[0].getRedLock(...clients.map((each) => each.getLock(name))),
};

export const KINDS = Object.keys(MAKERS);

/** Gives the enclosing `describe` real servers, and a way to open each kind of lock on them. */
export function useKinds() {
  // A majority of two is both, so that a RedLock's members are the same in every run.
  const servers = [useRedis(), useRedis()];
  const [t] = servers;

  function open(kind, options) {
    const used = kind === 'red' ? servers : [t];
    const clients = used.map((server) => server.client(options));
    const newLock = (name = t.name) => MAKERS[kind](clients, name);
    const keys = kind === 'multi' ? [`${t.name}a`, `${t.name}b`] : [t.name];
    const onServers = (command) => Promise.all(used.map(({ redis }) => redis[command](...keys)));
    return {
      client: clients[0],
      clients,
      lock: newLock(),
      newLock,
      isTaken: async () => (await onServers('exists')).some((count) => count > 0),
      deleteKeys: () => onServers('del'),
    };
  }
  return { t, open };
}

/** Whether one attempt from here gets in as the owner of `hold`. A second reader has its own. */
export function reenters(lock, hold, options) {
  return lock
    .withLock(({ owner }) => owner === hold.owner, { wait: 0, ...options })
    .catch((error) => (error.code === 'LOCK_TIMEOUT' ? false : Promise.reject(error)));
}

/** Gives a function that runs each job in this moment's async context, as a request of its own. */
export function anotherFlow() {
  const origin = new AsyncResource('AnotherFlow');
  return (job) => origin.runInAsyncScope(async () => await job());
}
