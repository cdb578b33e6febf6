import type { Client, LockInfo, LockOwner } from '@leasehold/core';
import { EXIT, Failure } from './failure.js';
import { inspectOrRefuse } from './inspect.js';
import { print, printJson, showName } from './output.js';
import type { Session } from './session.js';

// The fair lock's `forceUnlock` frees every kind of lock that is a hash, and wakes all their
// waiters.
const anyLock = (client: Client, name: string) => client.getFairLock(name);

async function forceToken(session: Session, client: Client, name: string, owner?: LockOwner) {
  const token = await session.answerTo(session.redis.get(session.prefix + name));
  // Check the owner after reading the token, so that a later holder's token is not taken for this
  // one's.
  if (owner && (await client.inspect(name)).owners[0]?.id !== owner.id) return false;
  return token !== null && client.getTokenLock(name).unlock(token);
}

/** Deleting the semaphore frees any number of permits, but would take a stored size with it. */
async function forcePermits(session: Session, client: Client, { name, owners }: LockInfo) {
  const semaphore = client.getPermitExpirableSemaphore(name);
  if (!(await session.answerTo(session.redis.exists(session.prefix + name))))
    return semaphore.delete();
  return (await semaphore.tryRelease(owners.map(({ id }) => id))) > 0;
}

function force(session: Session, client: Client, lock: LockInfo, owner?: LockOwner) {
  const { name, kind } = lock;
  if (kind === 'token') return forceToken(session, client, name, owner);
  if (owner?.mode === 'permit')
    return client.getPermitExpirableSemaphore(name).tryRelease(owner.id);
  if (kind === 'semaphore') return forcePermits(session, client, lock);
  if (owner === undefined) return anyLock(client, name).forceUnlock();
  const held =
    owner.mode === 'exclusive'
      ? anyLock(client, name)
      : client.getReadWriteLock(name)[`${owner.mode}Lock`]();
  return held.forceUnlockIfHeldBy(owner.id);
}

/** With `ownerId`, it frees only that owner's holds. */
export async function unlock(session: Session, name: string, ownerId?: string): Promise<number> {
  const client = session.createClient();
  const lock = await inspectOrRefuse(client, name);
  const freed = [];
  // First, so that a waiter whom the unlock wakes does not get it.
  const forgotten =
    ownerId === undefined && !!lock.keptResult && (await client.getSingleFlight(name).forget());
  if (ownerId === undefined) {
    if (lock.isLocked && (await force(session, client, lock))) freed.push(...lock.owners);
  } else {
    for (const owner of lock.owners.filter(({ id }) => id === ownerId)) {
      if (await force(session, client, lock, owner)) freed.push(owner);
    }
  }
  const unlocked = freed.length > 0;
  if (session.options.json)
    printJson({ name, unlocked, owners: freed, ...(forgotten && { forgotten }) });
  if (!unlocked && ownerId !== undefined && lock.isLocked) {
    throw new Failure(
      EXIT.busy,
      `${showName(name)} is not held by ${ownerId}, and was left alone.`,
    );
  }
  if (session.options.json) return EXIT.ok;
  if (forgotten) print(`Dropped the kept result of ${showName(name)}.`);
  if (forgotten && !unlocked) return EXIT.ok;
  if (!unlocked) print(`${showName(name)} was not held.`);
  else if (freed.length < lock.owners.length)
    print(`Freed the hold of ${ownerId} on ${showName(name)}, which others still hold.`);
  else print(`Unlocked ${showName(name)}, held by ${freed.map(({ id }) => id).join(', ')}.`);
  return EXIT.ok;
}
