import { holdApart } from '../support/holds.mjs';

function ofLock(theirs, open) {
  return {
    theirs,
    open(client, name) {
      const lock = open(client, name);
      return {
        take: () => holdApart(client, lock).then((hold) => () => hold.release()),
        try: () => client.thread(async () => await lock.tryLock()),
      };
    },
  };
}

function ofPermits(theirs, open) {
  return {
    theirs,
    resize: (client, name, size) => open(client, name).trySetPermits(size),
    open(client, name) {
      const semaphore = open(client, name);
      return {
        take: () => semaphore.acquire().then((id) => () => semaphore.release(id)),
        try: async () => Boolean(await semaphore.tryAcquire()),
      };
    },
  };
}

const membersOf = (client, names) => names.split(',').map((name) => client.getLock(name));
const pairOf = (client, name) => client.getReadWriteLock(name);

/**
 * What is shared: how we open it, and `theirs`, the kind that the other party uses on the name.
 * `since` is the first version of Redisson to have that kind.
 */
export const KINDS = {
  'plain lock': ofLock('lock', (client, name) => client.getLock(name)),
  'non-reentrant lock': ofLock('lock', (client, name) =>
    client.getLock(name, { reentrant: false }),
  ),
  'fenced lock': {
    ...ofLock('fenced', (client, name) => client.getFencedLock(name)),
    since: '3.19',
  },
  'fair lock': ofLock('fair', (client, name) => client.getFairLock(name)),
  'spin lock': {
    ...ofLock('spin', (client, name) => client.getSpinLock(name)),
    polls: true,
    since: '3.15',
  },
  'write lock': ofLock('write', (client, name) => pairOf(client, name).writeLock()),
  'our reader, their writer': ofLock('write', (client, name) => pairOf(client, name).readLock()),
  'our writer, their reader': ofLock('read', (client, name) => pairOf(client, name).writeLock()),
  'multi-lock': {
    ...ofLock('multi', (client, names) => client.getMultiLock(...membersOf(client, names))),
    // The reverse of the order in which we take them.
    nameFor: (name) => `${name}b,${name}a`,
  },
  'member of a RedLock': ofLock('lock', (client, name) => client.getRedLock(client.getLock(name))),
  semaphore: ofPermits('semaphore', (client, name) => client.getSemaphore(name)),
  'expirable semaphore': ofPermits('permits', (client, name) =>
    client.getPermitExpirableSemaphore(name),
  ),
};
