import type { Lock } from '../../api/locks.js';
import type { LockParts } from '../../lock/lock-resource.js';
import { NamedLock } from '../../lock/named-lock.js';
import { checkText } from '../../api/options/checks.js';
import { checkNoSurplus } from '../../api/options/surplus.js';
import { ReadSide, WriteSide } from './sides.js';

/** A pair of reentrant locks on one name: any number of readers, or one writer. */
export interface ReadWriteLock {
  /** The name, without any key prefix. */
  readonly name: string;
  /** The shared side. Each reader has a lease of its own, and the writer may read too. */
  readLock(): Lock;
  /** The exclusive side. A thread that only reads gets `LOCK_ALREADY_HELD`: there is no upgrade. */
  writeLock(): Lock;
}

export function createReadWriteLock(parts: LockParts, name: string): ReadWriteLock {
  checkText(name, 'name');
  let read: Lock | undefined;
  let write: Lock | undefined;
  return {
    name,
    readLock(...args) {
      checkNoSurplus('readLock()', args, 0, name);
      return (read ??= new NamedLock(new ReadSide(parts, name)));
    },
    writeLock(...args) {
      checkNoSurplus('writeLock()', args, 0, name);
      return (write ??= new NamedLock(new WriteSide(parts, name)));
    },
  };
}
