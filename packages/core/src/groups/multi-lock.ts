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
import { MultiLockCall } from './multi-lock-call.js';
import { RedLock } from './red-lock.js';

type Member = HashLock | RedLock;

/** All of its members or none. Everyone takes them in the same order, so nobody deadlocks. */
export class MultiLock extends Group {
  private readonly engines: readonly Engine[];

  constructor(
    engine: Engine,
    readonly members: readonly Member[],
  ) {
    super(engine, 'multi', members, members.flatMap(locksOf), members.length);
    const singles = members.filter((member) => member instanceof HashLock);
    this.engines = [...new Set([engine, ...singles.map((lock) => lock.engine)])];
  }

  take(terms: Terms, context: Context | undefined, outcome: Outcome<Holding>): void {
    new MultiLockCall(this, terms, context, outcome).start(this.engines);
  }
}

function locksOf(member: Member): readonly HashLock[] {
  return member instanceof RedLock ? member.locks : [member];
}

function compareMembers(a: Member, b: Member): number {
  const [ofA, ofB] = [locksOf(a), locksOf(b)];
  return compareLocks(ofA[0] as HashLock, ofB[0] as HashLock) || ofA.length - ofB.length;
}

/** A nested multi-lock is opened up, so that its members take their places in the one order. */
function membersOf(lock: unknown, index: number): readonly Member[] {
  const holdable = BaseLock.holdableOf(lock);
  if (holdable instanceof MultiLock) return holdable.members;
  if (holdable instanceof HashLock || holdable instanceof RedLock) return [holdable];
  return mustBe(`locks[${index}]`, 'a lock, a multi-lock or a RedLock', lock);
}

function withoutDuplicates(members: readonly Member[]): Member[] {
  const bySlot = new Map<string, Member>();
  for (const member of members) {
    const drawsToken = member instanceof HashLock && member.fenced;
    if (drawsToken || !bySlot.has(member.slot)) bySlot.set(member.slot, member);
  }
  return [...bySlot.values()];
}

/** Two locks on one key that cannot share a hold would have the group wait for itself. */
function checkNoRivals(locks: readonly HashLock[]): void {
  const byPlace = new Map<string, HashLock>();
  for (const lock of locks) {
    const place = placeOf(lock);
    const other = byPlace.get(place) ?? lock;
    const refuse = (how: string): never => {
      throw invalid(`locks has ${quote(lock.name)} ${how}. Give it once.`, lock.name);
    };
    if (other.engine !== lock.engine) refuse('from two clients of one server');
    if ((other.side === 'mutex') !== (lock.side === 'mutex')) {
      refuse('both as a read-write lock and as another kind');
    }
    byPlace.set(place, lock);
  }
}

export function createMultiLock(engine: Engine, locks: readonly unknown[]): Lockable {
  checkNotEmpty(locks);
  const members = withoutDuplicates(locks.flatMap(membersOf)).sort(compareMembers);
  const multiLock = new MultiLock(engine, members);
  checkNoRivals(multiLock.locks);
  return new BaseLock(multiLock);
}
