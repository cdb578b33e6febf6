import type { Lockable } from '../api/locks.js';
import type { ContextHold } from '../context/context-hold.js';
import type { Context } from '../context/storage.js';
import type { Holds } from '../lease/holds.js';
import type { Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import { BaseLock } from '../lock/base-lock.js';
import { ScopedLock } from '../lock/scoped-lock.js';
import { SingleLock } from '../lock/single-lock.js';
import { invalid, mustBe } from '../api/options/checks.js';
import { quote } from '../util/quote.js';
import { checkNotEmpty, compareLocks, Group, serverAndKeyOf } from './group.js';
import { RedLockCall } from './red-lock-call.js';

/** A majority of its members. */
export class RedLock extends Group {
  constructor(holds: Holds, locks: readonly SingleLock[]) {
    super(holds, 'red', locks, locks, Math.floor(locks.length / 2) + 1);
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<ContextHold>): void {
    new RedLockCall(this, terms, context, outcome).start([this.holds.calls]);
  }
}

export function createRedLock(holds: Holds, locks: readonly unknown[]): Lockable {
  checkNotEmpty(locks);
  const places = new Set<string>();
  const members = locks.map((lock, index) => {
    const argument = `locks[${index}]`;
    const member = ScopedLock.acquirableOf(lock) as SingleLock | undefined;
    if (!(member instanceof SingleLock)) return mustBe(argument, 'a single lock', lock);
    if (places.has(serverAndKeyOf(member))) {
      const message = `${argument} repeats ${quote(member.name)} on the same server. Give one lock per server.`;
      throw invalid(message, member.name);
    }
    places.add(serverAndKeyOf(member));
    return member;
  });
  return new BaseLock(new RedLock(holds, members.sort(compareLocks)));
}
