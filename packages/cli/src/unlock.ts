import type { Client, LockInfo } from '@leasehold/core';
import { EXIT } from './failure.js';
import { inspectOrRefuse } from './inspect.js';
import { print, printJson, showName } from './output.js';
import type { Session } from './session.js';

async function force(session: Session, client: Client, { name, kind }: LockInfo): Promise<boolean> {
  // The fair lock's way frees every kind of hash, and wakes the waiters of each.
  if (kind !== 'token') return client.getFairLock(name).forceUnlock();
  const token = await session.answerTo(session.redis.get(session.prefix + name));
  return token !== null && client.getTokenLock(name).unlock(token);
}

export async function unlock(session: Session, name: string): Promise<number> {
  const client = session.createClient();
  const lock = await inspectOrRefuse(client, name);
  const unlocked = lock.isLocked && (await force(session, client, lock));
  if (session.options.json) printJson({ name, unlocked, owners: unlocked ? lock.owners : [] });
  else if (!unlocked) print(`${showName(name)} was not held.`);
  else print(`Unlocked ${showName(name)}, held by ${lock.owners.map(({ id }) => id).join(', ')}.`);
  return EXIT.ok;
}
