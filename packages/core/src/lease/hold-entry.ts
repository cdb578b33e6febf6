import { trustedUntil } from '@leasehold/watchdog';
import { LeaseholdError, lockNotHeld } from '../api/errors.js';
import { ContextHold } from '../context/context-hold.js';
import { checkWithinLimit, type Task } from '../api/options/task.js';
import { isAsGoodAsNew } from '../line/whole-lease.js';
import type { OnReply } from '../redis/transport/batch.js';
import { type Linked, List } from '../util/list.js';
import type { TurnQueues } from '../util/turn-queues.js';
import { handOff, planHandOff } from './hand-off.js';
import type { HeldLease } from './held-lease.js';
import { type Leased, meansGone, type UpdateResult, updateResult } from './leased.js';
import type { LeaseKeeper } from './lease-keeper.js';

// So that a late timer still aborts the signal by the end of a `maxHold`.
const TIMER_SLACK = 20;

/** A hold that a group can be made of. */
export interface Member extends ContextHold {
  /** Makes the hold last at least `lease`, and its key at least `ttl`. */
  prolong(lease: number, ttl: number): Promise<void>;
  /** Whether the watchdog's renewal of it is overdue, so that no code may start on it. */
  readonly isOverdue: boolean;
  /** Renews it as the watchdog would, but now, and says how that went. */
  renew(): Promise<void>;
  /** Keeps its key taken for this long, even after a release. */
  keepFor(minHold: number): void;
  /** Ends its whole lease after this long, unless it is released first. 0 is never. */
  limitTo(maxHold: number): void;
  /** How long it has until a `maxHold` ends it. */
  readonly timeLeft: number;
  /** Has the watchdog renew a fixed lease for `term` at a time, or with 0, stop that. */
  keepAlive(term: number): void;
}

/** The levels of re-entry into one lease, and their count in Redis. */
export class Levels extends List<HoldEntry> {
  private watchdogLevels = 0;
  /** How many are kept alive, and the longest term that any of those has asked for. */
  private keptLevels = 0;
  private keptTerm = 0;
  private updatesSent = 0;
  private latestUpdateAnswered = 0;

  constructor(
    readonly lease: HeldLease,
    readonly keeper: LeaseKeeper,
    /** Where branches under one level wait to re-enter while another branch has. */
    readonly turns: TurnQueues,
  ) {
    super();
    lease.dependant = this;
  }

  /** Whether code under it may still be counting on it, even if it is lost. */
  get isReliedOn(): boolean {
    if (this.watchdogLevels > 0) return true;
    return this.keeper.watchdog.clock.leaseNow() < this.lease.deadline || this.awaitsUnlock;
  }

  /** Whether the lease stands by the clock. If it has just run out, its listeners hear of that now. */
  check(): boolean {
    return this.keeper.watchdog.check(this.lease);
  }

  enter(wantsWatchdog: boolean): HoldEntry {
    const entry = new HoldEntry(this, wantsWatchdog);
    this.push(entry);
    if (wantsWatchdog && this.watchdogLevels++ === 0) this.setRenewal();
    return entry;
  }

  /** Gives up a level. It is gone locally at once, whatever Redis then says. */
  leave(entry: HoldEntry): Promise<void> {
    const { lease, keeper } = this;
    const stands = this.check();
    this.remove(entry);
    const isLast = this.size === 0;
    if (entry.wantsWatchdog && --this.watchdogLevels === 0 && !isLast) this.setRenewal();
    if (!isLast && (entry.hasBounds || this.watchdogLevels === 0)) this.applyBounds();
    if (stands) return isLast ? keeper.release(lease) : this.update(0, 0);
    // A renewal may have landed after the deadline, and nobody is using the lock any more.
    if (isLast && lease.ending?.reason === 'expired') keeper.releaseInBackground(lease);
    return Promise.reject(lease.lossError);
  }

  /**
   * The lease gets the earliest `maxHold` among the levels, and the longest `maxStall` that any has
   * asked for. The worker thread is given its renewal as that is now.
   */
  applyBounds(): void {
    const { lease, keeper } = this;
    if (!lease.watched) return;
    let limit = Infinity;
    let asked: number | undefined;
    for (let entry = this.first; entry !== undefined; entry = entry.next) {
      limit = Math.min(limit, entry.limit);
      if (entry.maxStall !== undefined) asked = Math.max(asked ?? 0, entry.maxStall);
    }
    const { watchdog, guard } = keeper;
    if (limit !== lease.limit) watchdog.setLimit(lease, limit);
    const maxStall = asked ?? guard?.maxStall ?? Infinity;
    const isCovered = this.watchdogLevels > 0 && lease.renewed && maxStall > 0;
    watchdog.setCover(lease, isCovered ? guard?.cover(lease, maxStall) : undefined);
  }

  /** One more level is kept alive for `term`, or with 0, one fewer. */
  changeKept(term: number): void {
    this.keptLevels += term > 0 ? 1 : -1;
    this.keptTerm = this.keptLevels === 0 ? 0 : Math.max(this.keptTerm, term);
    this.setRenewal();
  }

  /**
   * Writes the hold count, and makes the hold last at least `term` and the key at least `ttl`.
   * `through` is the object that a re-entry came by.
   */
  update(term: number, ttl: number, through?: Leased): Promise<void> {
    const { lease, keeper } = this;
    const sequence = ++this.updatesSent;
    const primitive = through ?? lease.primitive;
    const drawsToken = !!primitive.fenced && !lease.token;
    const operation =
      primitive.update?.(lease.owner, this.size, ttl, drawsToken) ??
      primitive.renew(lease.owner, ttl).giving(updateResult);
    // A re-entry that asks for no more than the watchdog gives anyway is only a renewal.
    const isRenewal =
      through !== undefined && !drawsToken && lease.renewed && ttl <= keeper.watchdog.duration;
    const awaitsReplicas = term > 0 && (!isRenewal || keeper.transport.connection.replicas);
    // A resend can make one update overtake another, which then leaves an old count behind.
    const repairCount = (): void => {
      if (sequence > this.latestUpdateAnswered) this.latestUpdateAnswered = sequence;
      else if (lease.watched) this.update(0, 0).catch(() => undefined);
    };
    return new Promise((resolve, reject) => {
      const onReply: OnReply<UpdateResult> = (result, { sentAt }) => {
        const hasFailed = result instanceof LeaseholdError;
        if (hasFailed && !meansGone(result)) return reject(result);
        if (hasFailed || !result.isHeld) keeper.lose(lease, { reason: 'gone' });
        else {
          lease.token ||= result.token;
          if (term > 0) keeper.watchdog.confirm(lease, sentAt, term);
          repairCount();
        }
        if (lease.ending === undefined) resolve();
        else reject(lease.lossError);
      };
      keeper.send(lease, awaitsReplicas ? operation.replicated() : operation, onReply, repairCount);
    });
  }

  /** The error for a call that this hold is in the way of, once Redis has said that it still is. */
  async alreadyHeld(message: string): Promise<LeaseholdError> {
    const { lease } = this;
    if (this.check()) await this.update(0, 0).catch(() => undefined);
    if (lease.ending !== undefined) return lease.lossError;
    return new LeaseholdError('LOCK_ALREADY_HELD', message, lease.primitive.name);
  }

  onLost(): void {
    const entries = this.toArray();
    if (!this.awaitsUnlock) for (const entry of entries) this.keeper.lapsed.remember(entry);
    for (const entry of entries) this.turns.dismiss(entry);
  }

  /** Only a bare fixed lease may be left to run out. */
  private get awaitsUnlock(): boolean {
    return this.watchdogLevels > 0 || this.toArray().some((entry) => entry.scoped);
  }

  private setRenewal(): void {
    const { watchdog } = this.keeper;
    const term = this.watchdogLevels > 0 ? watchdog.duration : this.keptTerm;
    watchdog.setRenewed(this.lease, term > 0, term || undefined);
  }
}

/** One level of a {@link HeldLease}: what one granted call holds. */
export class HoldEntry extends ContextHold implements Linked<HoldEntry>, Member {
  previous: HoldEntry | undefined = undefined;
  next: HoldEntry | undefined = undefined;
  /** When its `maxHold` is over, on the lease clock. */
  limit = Infinity;
  maxStall: number | undefined = undefined;
  private isKeptAlive = false;
  private released = false;

  constructor(
    readonly levels: Levels,
    readonly wantsWatchdog: boolean,
  ) {
    super();
  }

  get lease(): HeldLease {
    return this.levels.lease;
  }

  get lockId(): string {
    return this.lease.primitive.lockId;
  }

  get identity(): object {
    return this.levels;
  }

  get isReliedOn(): boolean {
    return this.levels.isReliedOn;
  }

  /** Under a `withLock`, a level that a helper took comes first: the `withLock` frees its own. */
  override get unlockTarget(): ContextHold {
    const { next } = this;
    return this.scoped && next?.findable && !next.scoped && !this.lease.primitive.shared
      ? next
      : this;
  }

  get name(): string {
    return this.lease.primitive.name;
  }

  get owner(): string {
    return this.lease.owner;
  }

  get token(): number | undefined {
    return this.lease.token || undefined;
  }

  get signal(): AbortSignal {
    return this.lease.signal;
  }

  check(): boolean {
    return this.levels.check() && !this.released;
  }

  override listenForLoss(): void {
    this.lease.listenForLoss();
  }

  async extend(lease: number): Promise<void> {
    if (this.released) throw lockNotHeld(this.name);
    if (!this.check()) throw this.lease.lossError;
    checkWithinLimit(this.name, lease, this.timeLeft);
    await this.prolong(lease, lease);
  }

  handOff(life: number): Promise<string> {
    const { levels, lease } = this;
    if (this.released) throw lockNotHeld(this.name);
    if (!this.check()) throw lease.lossError;
    const plan = planHandOff(lease, levels.size, levels.keeper.watchdog.clock.now(), life);
    this.giveUp();
    levels.remove(this);
    const ticket = handOff(levels.keeper, lease, plan, life);
    levels.turns.dismiss(this);
    return ticket;
  }

  get timeLeft(): number {
    return this.lease.limit - this.levels.keeper.watchdog.clock.leaseNow();
  }

  get hasBounds(): boolean {
    return this.maxStall !== undefined || this.limit !== Infinity;
  }

  takeOn({ maxStall, maxHold }: Task): void {
    if (this.wantsWatchdog) this.maxStall = maxStall;
    if (maxHold > 0) this.limitTo(maxHold);
    else if (this.hasBounds || this.lease.cover === undefined) this.levels.applyBounds();
  }

  limitTo(maxHold: number): void {
    if (maxHold === 0) return;
    const slack = Math.min(maxHold / 20, TIMER_SLACK);
    this.limit = this.levels.keeper.watchdog.clock.leaseNow() + maxHold - slack;
    this.levels.applyBounds();
  }

  prolong(lease: number, ttl: number): Promise<void> {
    return this.levels.update(lease, ttl);
  }

  get isOverdue(): boolean {
    const { duration, clock } = this.levels.keeper.watchdog;
    const age = trustedUntil(clock.leaseNow(), duration) - this.lease.deadline;
    return this.wantsWatchdog && !isAsGoodAsNew(age, duration);
  }

  async renew(): Promise<void> {
    const { duration } = this.levels.keeper.watchdog;
    if (!this.check()) throw this.lease.lossError;
    await this.prolong(duration, duration);
  }

  keepFor(minHold: number): void {
    if (minHold <= 0) return;
    const { lease, keeper } = this.levels;
    lease.keepUntil = Math.max(lease.keepUntil, keeper.watchdog.clock.now() + minHold);
  }

  keepAlive(term: number): void {
    if (this.isKeptAlive === term > 0) return;
    this.isKeptAlive = term > 0;
    this.levels.changeKept(term);
  }

  release(): Promise<void> {
    if (this.released) return Promise.resolve();
    const { levels } = this;
    this.giveUp();
    const left = levels.leave(this);
    levels.last?.admitNextBranch();
    levels.turns.dismiss(this);
    return left;
  }

  private giveUp(): void {
    this.released = true;
    this.keepAlive(0);
    this.onReleased();
  }

  private admitNextBranch(): void {
    const { turns } = this.levels;
    // One that fails at once takes no turn, so the next is due.
    while (this.next === undefined && turns.firstIn(this)) turns.firstIn(this)?.onTurn();
  }
}
