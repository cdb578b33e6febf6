import { invalid, mustBe } from '../arguments/checks.js';
import type { Terms } from '../arguments/terms.js';
import type { Engine } from '../engine/engine.js';
import type { Outcome } from '../engine/primitive.js';
import { quote } from '../errors.js';
import { BaseLock } from '../locks/base-lock.js';
import { HashLock } from '../locks/hash-lock.js';
import type { Lockable } from '../locks/types.js';
import type { Context } from '../threads/context.js';
import type { Holding } from '../threads/holding.js';
import { checkNotEmpty, compareLocks, Group, placeOf } from './group.js';
import { RedLockCall } from './red-lock-call.js';

/** A majority of its members. */
export class RedLock extends Group {
  constructor(engine: Engine, locks: readonly HashLock[]) {
    super(engine, 'red', locks, locks, Math.floor(locks.length / 2) + 1);
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<Holding>): void {
    new RedLockCall(this, terms, context, outcome).start([this.engine]);
  }
}

export function createRedLock(engine: Engine, locks: readonly unknown[]): Lockable {
  checkNotEmpty(locks);
  const places = new Set<string>();
  const members = locks.map((lock, index) => {
    const argument = `locks[${index}]`;
    const member = BaseLock.holdableOf(lock);
    if (!(member instanceof HashLock)) return mustBe(argument, 'a single lock', lock);
    if (places.has(placeOf(member))) {
      const message = `${argument} repeats ${quote(member.name)} on the same server. Give one lock per server.`;
      throw invalid(message, member.name);
    }
    places.add(placeOf(member));
    return member;
  });
  return new BaseLock(new RedLock(engine, members.sort(compareLocks)));
}
