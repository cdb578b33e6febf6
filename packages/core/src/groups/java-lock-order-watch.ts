// Java takes a multi-lock's members in the order given, and Leasehold in an order of its own, so each
// could hold what the other wants next. Leasehold gives way: it starts from the member that Java has.
import type { AcquirableLock } from '../lease/acquirable.js';
import type { HashLock } from '../lock/hash-lock.js';
import { Operation } from '../redis/protocol/operation.js';
import { Script } from '../redis/protocol/script.js';
import { Timed, type Timers } from '../util/timers.js';
import { Group } from './group.js';
import watchLua from './java-lock-order-watch.lua.js';

type Members = readonly AcquirableLock[];

const script = new Script(watchLua);
const FIRST_LOOK = 5;
// A client's later calls start from the same member, or they would cross with each other instead.
const REMEMBERED_FOR = 1_000;
const MOST_REMEMBERED = 1_024;

/** For each client, by key: until when its calls take that lock first. */
const goesFirst = new WeakMap<object, Map<string, number>>();

const firstLockOf = (member: AcquirableLock): HashLock =>
  (member instanceof Group ? member.locks[0] : member) as HashLock;

function rankOf(member: AcquirableLock): number {
  const { holds, keys } = firstLockOf(member);
  const until = goesFirst.get(holds)?.get(keys.main);
  return until !== undefined && until > holds.clock.now() ? until : 0;
}

/** The members in their usual order, but for those that Java has lately had, which come first. */
export function orderBesideJava(members: Members): Members {
  return members.some(rankOf) ? members.toSorted((a, b) => rankOf(b) - rankOf(a)) : members;
}

/** Watches a call's wait for a member while it holds others. The pause between looks doubles. */
export class JavaLockOrderWatch extends Timed {
  private readonly awaited: HashLock;
  private looks = 0;
  private isStopped = false;

  constructor(
    private readonly timers: Timers,
    private readonly members: Members,
    /** The order in which the call is taking them. */
    private readonly order: Members,
    member: AcquirableLock,
    private readonly startOver: () => void,
  ) {
    super();
    this.awaited = firstLockOf(member);
    this.lookLater();
  }

  onAlarm(): void {
    const { name, keys, transport } = this.awaited;
    // A failure is the member's to report.
    transport.send(new Operation(script, 'isHeldByJava', name, [keys.main], []), (result) => {
      if (this.isStopped) return;
      if (result === 1) this.putAwaitedFirst();
      // Another Leasehold client keeps the usual order. A call of this one is given time to follow.
      else if (this.looks > 1 || !this.awaited.isHeldHere()) this.restoreUsualOrder();
      this.lookLater();
      if (orderBesideJava(this.members).some((each, at) => each !== this.order[at]))
        this.startOver();
    });
  }

  stop(): void {
    this.isStopped = true;
    this.timers.cancel(this);
  }

  private lookLater(): void {
    const pause = (FIRST_LOOK + 2 * this.awaited.transport.roundTrip) * 2 ** this.looks++;
    this.timers.set(this, this.timers.now() + pause);
  }

  private putAwaitedFirst(): void {
    const { holds, keys } = this.awaited;
    const known = goesFirst.get(holds);
    const byKey =
      known !== undefined && known.size < MOST_REMEMBERED ? known : new Map<string, number>();
    goesFirst.set(holds, byKey.set(keys.main, holds.clock.now() + REMEMBERED_FOR));
  }

  private restoreUsualOrder(): void {
    for (const { holds, keys } of this.members.map(firstLockOf))
      goesFirst.get(holds)?.delete(keys.main);
  }
}
