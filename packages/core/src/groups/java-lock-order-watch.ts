import type { AcquirableLock } from '../lease/acquirable.js';
import type { SingleLock } from '../lock/single-lock.js';
import { Operation } from '../redis/protocol/operation.js';
import { Script } from '../redis/protocol/script.js';
import { Timed, type Timers } from '../util/timers.js';
import { Group, isTokenLock } from './group.js';
import watchLua from './java-lock-order-watch.lua.js';

const script = new Script(watchLua);
const FIRST_LOOK = 5;

/** By a lock's id: the calls that take it first because Java had it, oldest first. */
const startingFrom = new Map<string, Set<JavaLockOrderWatch>>();

export const firstLockOf = (member: AcquirableLock): SingleLock =>
  (member instanceof Group ? member.locks[0] : member) as SingleLock;

/** The same for the read and the write side of a name, which must stay in their order. */
const idOf = (member: AcquirableLock): string => firstLockOf(member).relatedIds[0] as string;

/**
 * Decides in which order one multi-lock call takes its members. Java takes them in the order given, so
 * it may hold the next one and wait for ours. The call then starts over from the one that Java has.
 * While it waits, its client's other calls do the same, or they would cross with it instead.
 */
export class JavaLockOrderWatch extends Timed {
  /** The member that the call takes first, if that is not the usual one. */
  private firstId: string | undefined;
  /** The present wait for a member, while the call holds others. */
  private wait: { readonly lock: SingleLock; looks: number } | undefined;

  constructor(
    private readonly timers: Timers,
    private readonly members: readonly AcquirableLock[],
    private readonly startOver: () => void,
  ) {
    super();
  }

  get order(): readonly AcquirableLock[] {
    const { members, firstId } = this;
    if (firstId === undefined) return members;
    return members.toSorted((a, b) => Number(idOf(b) === firstId) - Number(idOf(a) === firstId));
  }

  /** Adopts the order of the client's other calls, and says whether that is a change. */
  followOthers(): boolean {
    if (startingFrom.size === 0 || this.firstId !== undefined) return false;
    this.startFrom(this.members.map(idOf).find((id) => startingFrom.has(id)));
    return this.firstId !== undefined;
  }

  /** Looks now and then who has the member. The pause between looks doubles. Java has no token locks. */
  watch(member: AcquirableLock): void {
    const lock = firstLockOf(member);
    if (isTokenLock(lock)) return;
    this.wait = { lock, looks: 0 };
    this.lookLater(this.wait);
  }

  stop(): void {
    this.wait = undefined;
    this.timers.cancel(this);
  }

  /** The call has ended. */
  close(): void {
    this.startFrom(undefined);
  }

  onAlarm(): void {
    const { wait } = this;
    if (wait === undefined) return;
    const { name, keys, transport } = wait.lock;
    // A failure is the member's to report.
    transport.send(new Operation(script, 'isHeldByJava', name, [keys.main], []), (result) => {
      if (wait !== this.wait) return;
      this.lookLater(wait);
      if (result === 1) {
        this.startFrom(idOf(wait.lock));
        this.startOver();
      } else if (this.firstId !== undefined && (wait.looks > 2 || !wait.lock.isHeldHere())) {
        // Its holder keeps the usual order. One of this client has had time to follow ours.
        this.restoreUsualOrder(this.firstId);
      }
    });
  }

  private lookLater(wait: { readonly lock: SingleLock; looks: number }): void {
    const pause = (FIRST_LOOK + 2 * wait.lock.transport.roundTrip) * 2 ** wait.looks++;
    this.timers.set(this, this.timers.now() + pause);
  }

  /** All go back together and in their order, so that none loses its turn to the others. */
  private restoreUsualOrder(firstId: string): void {
    const calls = [...(startingFrom.get(firstId) ?? [])];
    for (const call of calls) call.startFrom(undefined);
    for (const call of calls) call.startOver();
  }

  private startFrom(id: string | undefined): void {
    const others = startingFrom.get(this.firstId as string);
    if (others?.delete(this) && others.size === 0) startingFrom.delete(this.firstId as string);
    this.firstId =
      id === undefined || id === idOf(this.members[0] as AcquirableLock) ? undefined : id;
    if (this.firstId === undefined) return;
    startingFrom.set(
      this.firstId,
      (startingFrom.get(this.firstId) ?? new Set<JavaLockOrderWatch>()).add(this),
    );
  }
}
