import type { Lockable } from '../api/locks.js';
import type { ContextHold } from '../context/context-hold.js';
import type { Context } from '../context/storage.js';
import type { Holds } from '../lease/holds.js';
import type { OpenCalls } from '../line/open-calls.js';
import type { Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import { BaseLock } from '../lock/base-lock.js';
import { ScopedLock } from '../lock/scoped-lock.js';
import { SingleLock } from '../lock/single-lock.js';
import { invalid, mustBe } from '../api/options/checks.js';
import { quote } from '../util/quote.js';
import { checkNotEmpty, compareLocks, Group, isTokenLock, serverAndKeyOf } from './group.js';
import { MultiLockCall } from './multi-lock-call.js';
import { RedLock } from './red-lock.js';

type MemberLock = SingleLock | RedLock;

/** All of its members or none. Everyone takes them in the same order, so nobody deadlocks. */
export class MultiLock extends Group {
  private readonly clients: readonly OpenCalls[];

  constructor(
    holds: Holds,
    readonly members: readonly MemberLock[],
  ) {
    super(holds, 'multi', members, members.flatMap(locksOf), members.length);
    const singles = members.filter((member) => member instanceof SingleLock);
    this.clients = [...new Set([holds.calls, ...singles.map((lock) => lock.holds.calls)])];
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<ContextHold>): void {
    new MultiLockCall(this, terms, context, outcome).start(this.clients);
  }
}

function locksOf(member: MemberLock): readonly SingleLock[] {
  return member instanceof RedLock ? member.locks : [member];
}

function compareMembers(a: MemberLock, b: MemberLock): number {
  const [ofA, ofB] = [locksOf(a), locksOf(b)];
  return compareLocks(ofA[0] as SingleLock, ofB[0] as SingleLock) || ofA.length - ofB.length;
}

/** Flattens a nested multi-lock, so that all members are taken in one common order. */
function membersOf(lock: unknown, index: number): readonly MemberLock[] {
  const inner = ScopedLock.acquirableOf(lock);
  if (inner instanceof MultiLock) return inner.members;
  if (inner instanceof SingleLock || inner instanceof RedLock) return [inner];
  return mustBe(`locks[${index}]`, 'a lock, a multi-lock or a RedLock', lock);
}

function withoutDuplicates(members: readonly MemberLock[]): MemberLock[] {
  const byLock = new Map<string, MemberLock>();
  for (const member of members) {
    const drawsToken = member instanceof SingleLock && member.fenced;
    if (drawsToken || !byLock.has(member.lockId)) byLock.set(member.lockId, member);
  }
  return [...byLock.values()];
}

/** Two locks on one key that cannot share a hold would have the group wait for itself. */
function checkNoRivals(locks: readonly SingleLock[]): void {
  const byPlace = new Map<string, SingleLock>();
  for (const lock of locks) {
    const place = serverAndKeyOf(lock);
    const other = byPlace.get(place) ?? lock;
    const refuse = (how: string, remedy = 'Give it once'): never => {
      throw invalid(`locks has ${quote(lock.name)} ${how}. ${remedy}.`, lock.name);
    };
    if (isTokenLock(other) !== isTokenLock(lock)) {
      const remedy =
        'One key cannot be both a string and a hash, so give the other lock a new name';
      refuse('both as a token lock and as another kind', remedy);
    }
    if (other.holds !== lock.holds) refuse('from two clients of one server');
    if ((other.side === 'mutex') !== (lock.side === 'mutex')) {
      refuse('both as a read-write lock and as another kind');
    }
    byPlace.set(place, lock);
  }
}

export function createMultiLock(holds: Holds, locks: readonly unknown[]): Lockable {
  checkNotEmpty(locks);
  const members = withoutDuplicates(locks.flatMap(membersOf)).sort(compareMembers);
  const multiLock = new MultiLock(holds, members);
  checkNoRivals(multiLock.locks);
  return new BaseLock(multiLock);
}
