import type { Clock } from '@leasehold/watchdog';
import { isLoss, type LeaseholdError, lockLost, lockNotHeld } from '../api/errors.js';
import { ContextHold } from '../context/context-hold.js';
import { runNeutral } from '../context/neutral.js';
import { checkWithinLimit } from '../api/options/task.js';
import { type Abortable, unwatchAbort, watchAbort } from '../util/abort-watch.js';
import { cannotHandOff } from './hand-off.js';
import type { Member } from './hold-entry.js';
import type { Holds } from './holds.js';
import { quorum } from './quorum.js';

/** Makes a member's hold last at least `lease`, and its key at least `ttl`, if it still stands. */
export async function prolongMember(member: Member, lease: number, ttl: number): Promise<void> {
  if (!member.check()) throw lossOf(member);
  await member.prolong(lease, ttl);
}

/** What a hold on several locks is a hold of. */
export interface SetOfLocks {
  readonly name: string;
  readonly lockId: string;
  readonly clock: Clock;
  readonly holds: Holds;
  /** How many members make a hold. */
  readonly needed: number;
}

function lossOf({ signal, name }: Member): LeaseholdError {
  return (signal.reason as LeaseholdError) ?? lockLost(name, 'it was unlocked without its group');
}

/** One level of a hold on a group. It stands while enough of its members' holds do. */
export class HoldSet extends ContextHold implements Member, Abortable {
  readonly identity: object;
  readonly owner: string;
  readonly token = undefined;
  /** Called when it is released or lost. */
  onEnded: (() => void) | undefined;
  private readonly held: Member[] = [];
  private readonly controller = new AbortController();
  private inner: HoldSet | undefined;
  private keepUntil = 0;
  private keptTerm = 0;
  private limit = Infinity;
  private released = false;

  constructor(
    private readonly group: SetOfLocks,
    members: readonly Member[],
    /** The level that it re-enters. */
    outer: HoldSet | undefined,
    private readonly hasFixedLease: boolean,
  ) {
    super();
    this.identity = outer?.identity ?? this;
    if (outer !== undefined) outer.inner = this;
    this.owner = (members[0] as Member).owner;
    for (const member of members) this.adopt(member);
  }

  get lockId(): string {
    return this.group.lockId;
  }

  get name(): string {
    return this.group.name;
  }

  /** How many members make a hold. */
  get needed(): number {
    return this.group.needed;
  }

  override get members(): readonly Member[] {
    return this.held;
  }

  get isReliedOn(): boolean {
    const claiming = this.held.filter((member) => member.findable && member.isReliedOn);
    return claiming.length >= this.group.needed;
  }

  /** As with one lock: under a `withLock`, a level that a helper took comes first. */
  override get unlockTarget(): ContextHold {
    const { inner } = this;
    const isMeant = (member: ContextHold): boolean =>
      inner?.held.includes(member.unlockTarget as Member) === true;
    return inner?.findable && this.held.some(isMeant) ? inner : this;
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Adds a member, which may have been granted after the group was. */
  adopt(member: Member): void {
    this.held.push(member);
    member.setScope(this.scoped, this.hasFixedLease);
    member.holder = this.holder;
    member.keepFor(this.keepUntil - this.group.clock.now());
    member.keepAlive(this.keptTerm);
    if (this.limit !== Infinity) member.limitTo(Math.max(this.limit - this.group.clock.now(), 1));
    watchAbort(member.signal, this);
  }

  keepFor(minHold: number): void {
    this.keepUntil = this.group.clock.now() + minHold;
    for (const member of this.held) member.keepFor(minHold);
  }

  get timeLeft(): number {
    const times = this.held.map(({ timeLeft }) => timeLeft).sort((a, b) => b - a || 0);
    return times[this.group.needed - 1] as number;
  }

  limitTo(maxHold: number): void {
    if (maxHold === 0) return;
    this.limit = this.group.clock.now() + maxHold;
    for (const member of this.held) member.limitTo(maxHold);
  }

  handOff(): never {
    throw cannotHandOff(this.name, 'it is of a group of locks');
  }

  keepAlive(term: number): void {
    this.keptTerm = term;
    for (const member of this.held) member.keepAlive(term);
  }

  async extend(lease: number): Promise<void> {
    if (this.released) throw lockNotHeld(this.name);
    if (!this.check()) throw lossOf(this);
    checkWithinLimit(this.name, lease, this.timeLeft);
    await prolongMember(this, lease, lease);
  }

  prolong(lease: number, ttl: number): Promise<void> {
    const requests = this.held.map((member) => prolongMember(member, lease, ttl));
    return quorum(requests, this.group.needed);
  }

  get isOverdue(): boolean {
    return (
      this.held.filter((member) => member.check() && !member.isOverdue).length < this.group.needed
    );
  }

  renew(): Promise<void> {
    return quorum(
      this.held.map((member) => member.renew()),
      this.group.needed,
    );
  }

  async release(): Promise<void> {
    if (this.released) return;
    const { signal } = this;
    this.check();
    this.released = true;
    this.onReleased();
    this.end();
    const requests = this.held.toReversed().map((member) => member.release());
    try {
      await quorum(requests, this.group.needed);
    } catch (error) {
      if (isLoss(error)) this.announceLoss(error);
      else if (!signal.aborted) throw error;
    }
    signal.throwIfAborted();
  }

  /** A member's hold was lost. */
  cancel(): void {
    this.check();
  }

  check(): boolean {
    const { signal } = this;
    if (this.released || signal.aborted) return false;
    const lost = this.held.filter((member) => !member.check());
    // Checking a member can reveal its loss, and so come back here first.
    if (signal.aborted) return false;
    if (this.held.length - lost.length >= this.group.needed) return !this.released;
    if (this.hasFixedLease && !this.scoped) this.group.holds.keeper.lapsed.remember(this);
    this.announceLoss(lossOf(lost.at(-1) as Member));
    this.end();
    return false;
  }

  private announceLoss(error: LeaseholdError): void {
    runNeutral(() => this.controller.abort(error));
  }

  private end(): void {
    for (const member of this.held) unwatchAbort(member.signal, this);
    this.onEnded?.();
  }
}
