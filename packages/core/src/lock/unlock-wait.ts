import { type AttemptResult, attemptResult } from '../line/results.js';
import type { Resource } from '../line/resource.js';
import type { Description, HashLock } from './hash-lock.js';

function passIfFree({ isLocked, ttl }: Description): AttemptResult {
  return attemptResult(isLocked ? -1 - ttl : 0);
}

/**
 * A wait until a lock is seen free. It shares no queue: a waiter that looked only after the one before
 * it had passed could find the lock taken again.
 */
export function unlocking(lock: HashLock): Resource {
  return {
    name: lock.name,
    keys: lock.keys,
    shared: true,
    polls: lock.polls,
    channels: () => (lock.polls ? [] : [lock.channel]),
    acquire: () => {
      const look = lock.describe('');
      const { decode } = look;
      return look.giving((reply) => passIfFree(decode(reply)));
    },
  };
}
