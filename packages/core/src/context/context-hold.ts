import { type LeaseholdError, lockNotHeld } from '../api/errors.js';
import type { Hold } from '../api/locks.js';
import type { ListItem } from '../util/list.js';

const NO_MEMBERS: readonly ContextHold[] = [];
const doNothing = (): void => undefined;

let holdCount = 0;

/** Something that lists a hold, and must hear when to stop. */
export interface HoldLedger {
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
  thread: HoldLedger | undefined = undefined;
  threadEntry: ListItem<ContextHold> | undefined = undefined;
  objectUse: HoldLedger | undefined = undefined;
  objectEntry: ListItem<ContextHold> | undefined = undefined;
  awaitedGrant: { stopLooking(): void; finish(): void } | undefined = undefined;
  /** How many live levels re-entered under this one without being given it. */
  heirs = 0;
  /** What the user is given, once that has been asked for. */
  handle: Hold | undefined = undefined;
  /** Set once it has entered a context, to end the guard that keeps it off shared handles. */
  unguard: (() => void) | undefined = undefined;

  /** Equal for all lock objects through which it can be re-entered or unlocked. */
  abstract readonly lockId: string;
  /** The same object for all levels of one hold. */
  abstract readonly identity: object;
  abstract readonly name: string;
  abstract readonly owner: string;
  abstract readonly token: number | undefined;
  abstract readonly signal: AbortSignal;
  /** False once a bare fixed lease has run out, when a new call competes instead of re-entering. */
  abstract readonly claimsThread: boolean;

  /** Whether it stands. If it has just run out, its listeners hear of that now. */
  abstract check(): boolean;
  abstract extend(lease: number): Promise<void>;
  /** Gives the level up and leaves the lock to a ticket. If it throws at once, nothing has changed. */
  abstract handOff(life: number): Promise<string>;
  /** Gives the level up, and must call `onReleased` before it returns. Does nothing again. */
  abstract release(): Promise<void>;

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

  /** Nothing can re-enter it from now on. */
  onOver(): void {
    this.unguard?.();
    this.unguard = doNothing;
    this.awaitedGrant?.stopLooking();
  }

  /** Hides it from lookups by name, which lets contexts and threads drop it. */
  forget(): void {
    this.findable = false;
    this.thread?.remove(this);
    this.onOver();
    this.awaitedGrant?.finish();
  }

  protected onReleased(): void {
    this.forget();
    this.objectUse?.remove(this);
  }
}
