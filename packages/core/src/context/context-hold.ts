import { type LeaseholdError, lockNotHeld } from '../api/errors.js';
import type { Hold } from '../api/locks.js';
import type { ListItem } from '../util/list.js';
import type { Holder } from './await-chain.js';

const NO_MEMBERS: readonly ContextHold[] = [];

let holdCount = 0;

/** A list of holds, from which a hold removes itself when it ends. */
export interface HoldList {
  remove(hold: ContextHold): void;
}

/** One granted lock call as the thread rules see it: one level of a hold. */
export abstract class ContextHold {
  /** Higher for a deeper level of the same hold. */
  readonly serial = ++holdCount;
  /** Whether lookups by name still find it. */
  findable = true;
  /** Whether a `withLock` will release it. */
  scoped = false;
  thread: HoldList | undefined = undefined;
  threadEntry: ListItem<ContextHold> | undefined = undefined;
  /** The function whose calls re-enter it. */
  holder: Holder | undefined = undefined;
  /** The function that has it now: the holder, or a caller that the holder has returned to. */
  unlocker: object | undefined = undefined;
  /** Whether it has a fixed lease, and so ends even if nobody unlocks it. */
  endsByItself = false;
  /** Whether a call that its holder was not awaiting has started under it. */
  hasStrangers = false;
  /** Whether nothing can re-enter it any more. */
  isOver = false;
  bareCall: { finish(): void } | undefined = undefined;
  stopFollowing: (() => void) | undefined = undefined;
  /** What the user is given, once that has been asked for. */
  handle: Hold | undefined = undefined;

  /** Equal for all lock objects through which it can be re-entered or unlocked. */
  abstract readonly lockId: string;
  /** The same object for all levels of one hold. */
  abstract readonly identity: object;
  abstract readonly name: string;
  abstract readonly owner: string;
  abstract readonly token: number | undefined;
  abstract readonly signal: AbortSignal;
  /** False once a bare fixed lease has run out, when a new call competes instead of re-entering. */
  abstract readonly isReliedOn: boolean;

  /** Whether the hold is still valid. If it has just run out, its listeners are told now. */
  abstract check(): boolean;
  abstract extend(lease: number): Promise<void>;
  /** Gives up this level and hands the lock to a ticket. A synchronous throw changes nothing. */
  abstract handOff(life: number): Promise<string>;
  /**
   * Gives up this level, and must call `onReleased` before it returns. A second call does nothing.
   */
  abstract release(): Promise<void>;

  /** Asks for a loss to be reported as soon as it happens. A group always listens. */
  listenForLoss(): void {}

  /** Holds that the thread gains along with this one, as with a multi-lock. */
  get members(): readonly ContextHold[] {
    return NO_MEMBERS;
  }

  /** The level that an `unlock()` means when it finds this one. */
  get unlockTarget(): ContextHold {
    return this;
  }

  /** Why it cannot be re-entered any more, if so. */
  checkEnding(): LeaseholdError | undefined {
    if (this.check()) return undefined;
    return (this.signal.reason as LeaseholdError | undefined) ?? lockNotHeld(this.name);
  }

  setHolder(holder: Holder): void {
    this.holder = holder;
    for (const member of this.members) member.setHolder(holder);
  }

  setUnlocker(unlocker: object): void {
    this.unlocker = unlocker;
    for (const member of this.members) member.setUnlocker(unlocker);
  }

  /**
   * Records how the hold was taken. Members must know of a `withLock` too, so that a nested call
   * fails on a lost member rather than acquiring it afresh.
   */
  setScope(scoped: boolean, endsByItself: boolean): void {
    this.scoped = scoped;
    this.endsByItself = endsByItself;
    for (const member of this.members) member.setScope(scoped, endsByItself);
  }

  /** Marks the hold as closed to re-entry. */
  onOver(): void {
    this.isOver = true;
    this.stopFollowing?.();
    this.stopFollowing = undefined;
  }

  /** Hides it from lookups by name, which lets contexts and threads drop it. */
  forget(): void {
    this.findable = false;
    this.thread?.remove(this);
    this.onOver();
    this.bareCall?.finish();
  }

  protected onReleased(): void {
    this.forget();
    this.holder = this.unlocker = this.bareCall = undefined;
  }
}
